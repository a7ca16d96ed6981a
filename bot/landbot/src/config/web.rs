//! `[web]`.

#[derive(Clone, Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    #[schemars(with = "Option<String>")]
    pub public_url: Option<url::Url>,
}
