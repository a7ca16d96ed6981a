use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;

use super::*;

fn jwt(scene: &Scene, issuer: Value, issued_in: i64, expires_in: i64) -> Result<String> {
    let now = chrono::Utc::now().timestamp();
    let key = EncodingKey::from_rsa_pem(scene.github.app_key()?.as_bytes())?;
    let claims = json!({"iss": issuer, "iat": now + issued_in, "exp": now + expires_in});
    Ok(jsonwebtoken::encode(
        &Header::new(Algorithm::RS256),
        &claims,
        &key,
    )?)
}

async fn with_token(
    scene: &Scene,
    token: &str,
    method: Method,
    path: &str,
) -> Result<(u16, Value)> {
    let reply = scene.bare(method, path)?.bearer_auth(token).send().await?;
    Ok((reply.status().as_u16(), reply.json().await?))
}

#[tokio::test]
async fn an_app_trades_its_jwt_for_a_token_that_lasts_an_hour() -> Result<()> {
    let s = Scene::new().await?;
    let jwt = jwt(&s, json!(s.github.app_id()), -60, 540)?;
    let get = async |path: &str| with_token(&s, &jwt, Method::GET, path).await;
    assert_eq!(get("/app").await?.1["slug"], "landbot");
    let id = get(&format!("{API}/installation")).await?.1["id"].take();
    assert_eq!(
        each(&get("/app/installations").await?.1, "/id"),
        json!([id])
    );
    let fork = s.github.fork(REPO, "outsider")?;
    assert_eq!(get(&format!("/repos/{fork}/installation")).await?.0, 404);
    assert_eq!(get(API).await?.0, 401, "a JWT is not an installation token");

    let (status, minted) = with_token(
        &s,
        &jwt,
        Method::POST,
        &format!("/app/installations/{id}/access_tokens"),
    )
    .await?;
    assert_eq!(
        (status, &minted["expires_at"]),
        (201, &json!(s.github.now() + MINUTE * 60))
    );
    let token = minted["token"].as_str().unwrap();
    assert_eq!(with_token(&s, token, Method::GET, "/app").await?.0, 401);
    s.github.advance(MINUTE * 59);
    assert_eq!(
        with_token(&s, token, Method::GET, API).await?.1["permissions"]["push"],
        true
    );
    s.github.advance(MINUTE);
    assert_eq!(with_token(&s, token, Method::GET, API).await?.0, 401);
    assert_eq!(get("/app").await?.0, 200, "JWTs go by the real clock");
    s.conforms()
}

#[tokio::test]
async fn a_faulty_jwt_is_refused() -> Result<()> {
    let s = Scene::new().await?;
    let id = json!(s.github.app_id().to_string());
    let good = jwt(&s, id.clone(), -60, 540)?;
    assert_eq!(with_token(&s, &good, Method::GET, "/app").await?.0, 200);
    let expired = jwt(&s, id.clone(), -120, -60)?;
    let wrongly_signed = format!(
        "{}.{}",
        good.rsplit_once('.').unwrap().0,
        expired.rsplit_once('.').unwrap().1
    );
    for bad in [
        wrongly_signed,
        expired,
        jwt(&s, json!(1), -60, 540)?,
        jwt(&s, id.clone(), -60, 3600)?,
        jwt(&s, id, 300, 540)?,
    ] {
        assert_eq!(with_token(&s, &bad, Method::GET, "/app").await?.0, 401);
    }
    s.conforms()
}

#[tokio::test]
async fn tokens_say_who_calls() -> Result<()> {
    let s = Scene::new().await?;
    assert_eq!(s.author.get("/user").await?["login"], "author");
    assert_eq!(status_of(&s.app, "/user").await?, 403);
    assert_eq!(
        with_token(&s, "ghp_unknown", Method::GET, API).await?.0,
        401
    );
    assert_eq!(s.bare(Method::GET, "/user")?.send().await?.status(), 401);
    assert_eq!(s.bare(Method::GET, API)?.send().await?.status(), 200);
    let anonymous_write = s
        .bare(Method::POST, &format!("{API}/issues"))?
        .json(&json!({"title": "Hello"}));
    assert_eq!(anonymous_write.send().await?.status(), 401);
    let nameless = reqwest::Client::builder()
        .no_proxy()
        .build()?
        .get(format!("{}{API}", s.github.url()));
    assert_eq!(
        nameless.send().await?.status(),
        403,
        "GitHub wants a User-Agent"
    );
    s.conforms()
}

#[tokio::test]
async fn permissions_are_reported_as_github_folds_them() -> Result<()> {
    let s = Scene::new().await?;
    s.github
        .add_user("triager", &[(REPO, Permission::Triage)])?;
    let path = |login: &str| format!("{API}/collaborators/{login}/permission");
    for (login, permission, role) in [
        ("author", "write", "write"),
        ("reviewer", "write", "maintain"),
        ("triager", "read", "triage"),
        ("outsider", "read", "read"),
    ] {
        let reply = s.app.get(&path(login)).await?;
        assert_eq!(
            (&reply["permission"], &reply["role_name"]),
            (&json!(permission), &json!(role))
        );
    }
    assert_eq!(status_of(&s.app, &path("nobody")).await?, 404);
    assert_eq!(status_of(&s.outsider, &path("author")).await?, 403);

    s.github.set_private(REPO, true)?;
    assert_eq!(s.app.get(&path("outsider")).await?["permission"], "none");
    assert_eq!(status_of(&s.outsider, API).await?, 404);
    assert_fails(
        s.outsider.checkout(REPO, "main").await.map(drop),
        "not found",
    );
    s.conforms()
}

#[tokio::test]
async fn the_quota_runs_out_and_comes_back_and_a_304_is_free() -> Result<()> {
    let s = Scene::new().await?;
    s.github.set_rate_limit(3);
    let path = format!("{API}/issues/comments");
    let first = s.author.request(Method::GET, &path).send().await?;
    let again = || {
        s.author
            .request(Method::GET, &path)
            .header("if-none-match", &first.headers()["etag"])
            .send()
    };
    let unchanged = again().await?;
    assert_eq!(unchanged.status(), 304);
    assert_eq!(unchanged.headers()["x-ratelimit-remaining"], "2");
    s.reviewer
        .comment(&s.reviewer.open_issue(REPO, "Hello", "").await?, "Hi")
        .await?;
    assert_eq!(again().await?.status(), 200);
    assert_eq!(again().await?.headers()["x-ratelimit-remaining"], "0");
    let refused = again().await?;
    assert_eq!(refused.status(), 403);
    assert_eq!(
        refused.headers()["x-ratelimit-reset"],
        (s.github.now().timestamp() + 3600).to_string()
    );

    let viewer = || s.author.graphql("{ viewer { login } }", json!({}));
    for _ in 0..3 {
        assert_eq!(
            viewer().await?["viewer"]["login"],
            "author",
            "GraphQL has its own budget"
        );
    }
    assert_fails(viewer().await, "RATE_LIMITED");
    s.github.advance(MINUTE * 60);
    assert_eq!(again().await?.status(), 200);
    s.conforms()
}
