//! Who is calling: App JWTs, installation tokens, user tokens, and each caller's hourly quota.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use rsa::RsaPrivateKey;
use rsa::pkcs1::{EncodeRsaPrivateKey, EncodeRsaPublicKey, LineEnding};
use rsa::rand_core::{OsRng, RngCore};
use serde_json::Value;

use crate::BOT_LOGIN;
use crate::clock::Time;
use crate::http::limits::Ledger;
use crate::world::World;

pub const APP_ID: u64 = 4242;
const HOUR: Duration = Duration::from_secs(3600);
const BAD_CREDENTIALS: &str = "Bad credentials";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Who {
    Anonymous,
    /// The App itself, by JWT.
    App,
    /// The App's installation on this owner's repositories.
    Installation(String),
    User(String),
}

impl Who {
    pub fn login(&self) -> Option<&str> {
        match self {
            Self::Anonymous => None,
            Self::App | Self::Installation(_) => Some(BOT_LOGIN),
            Self::User(login) => Some(login),
        }
    }

    pub fn is_bot(&self) -> bool {
        matches!(self, Self::App | Self::Installation(_))
    }
}

#[derive(Clone, Copy)]
pub struct Quota {
    pub limit: u64,
    pub used: u64,
    pub reset: Time,
}

pub struct Credentials {
    tokens: HashMap<String, (Who, Option<Time>)>,
    quotas: HashMap<(Who, &'static str), Quota>,
    hourly_limit: u64,
    pub ledger: Ledger,
}

impl Default for Credentials {
    fn default() -> Self {
        Self {
            tokens: HashMap::new(),
            quotas: HashMap::new(),
            hourly_limit: 5000,
            ledger: Ledger::default(),
        }
    }
}

impl Credentials {
    pub fn add_user(&mut self, login: &str) {
        self.tokens.insert(
            format!("ghp_{}", random_hex(18)),
            (Who::User(login.to_owned()), None),
        );
    }

    pub fn expire_installation_tokens(&mut self) {
        self.tokens.retain(|_, (who, _)| !who.is_bot());
    }

    pub fn set_hourly_limit(&mut self, limit: u64) {
        self.hourly_limit = limit;
        self.quotas.clear();
    }

    /// The caller's budget for `core` or `graphql` in the present hour.
    pub fn quota(&mut self, who: &Who, resource: &'static str, now: Time) -> &mut Quota {
        let limit = if *who == Who::Anonymous {
            self.hourly_limit.min(60)
        } else {
            self.hourly_limit
        };
        let fresh = Quota {
            limit,
            used: 0,
            reset: now + HOUR,
        };
        let quota = self.quotas.entry((who.clone(), resource)).or_insert(fresh);
        if quota.reset <= now {
            *quota = fresh;
        }
        quota
    }
}

impl World {
    pub fn user_token(&self, login: &str) -> Result<String> {
        let user = Who::User(login.to_owned());
        let found = self
            .credentials
            .tokens
            .iter()
            .find(|(_, (who, _))| *who == user);
        found
            .map(|(token, _)| token.clone())
            .with_context(|| format!("the sandbox has no user {login}"))
    }

    pub fn mint_installation_token(&mut self, owner: &str) -> (String, Time) {
        // GitHub's newer, long form, with dots and dashes.
        let token = format!(
            "ghs_{APP_ID}_{}.{}-{}",
            random_hex(12),
            random_hex(12),
            random_hex(12)
        );
        let expires = self.now() + HOUR;
        self.credentials.tokens.insert(
            token.clone(),
            (Who::Installation(owner.to_owned()), Some(expires)),
        );
        (token, expires)
    }

    /// Reads an `Authorization` header. The error is the message of a 401.
    pub fn authenticate(&self, header: Option<&str>) -> Result<Who, &'static str> {
        let Some(header) = header else {
            return Ok(Who::Anonymous);
        };
        let token = token_of(header).ok_or(BAD_CREDENTIALS)?;
        match self.credentials.tokens.get(&token) {
            Some((who, expires)) if expires.is_none_or(|at| self.now() < at) => Ok(who.clone()),
            None if token.starts_with("ey") => verify_jwt(&token).map(|()| Who::App),
            _ => Err(BAD_CREDENTIALS),
        }
    }
}

fn token_of(header: &str) -> Option<String> {
    let (scheme, value) = header.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "token" => Some(value.to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    OsRng.fill_bytes(&mut random);
    hex::encode(random)
}

fn key() -> Result<&'static RsaPrivateKey> {
    static KEY: LazyLock<rsa::Result<RsaPrivateKey>> =
        LazyLock::new(|| RsaPrivateKey::new(&mut OsRng, 2048));
    KEY.as_ref()
        .map_err(|error| anyhow!("cannot make the App's key: {error}"))
}

pub fn private_key_pem() -> Result<String> {
    Ok(key()?
        .to_pkcs1_pem(LineEnding::LF)
        .map_err(|error| anyhow!("{error}"))?
        .to_string())
}

/// Times are held to the real clock, which is the one that the App signs by.
fn verify_jwt(token: &str) -> Result<(), &'static str> {
    const UNREADABLE: &str = "A JSON web token could not be decoded";
    let public = key()
        .ok()
        .and_then(|key| key.to_public_key().to_pkcs1_der().ok())
        .ok_or(UNREADABLE)?;
    let mut validation = Validation::new(Algorithm::RS256);
    validation.validate_exp = false;
    let key = DecodingKey::from_rsa_der(public.as_bytes());
    let claims = jsonwebtoken::decode::<Value>(token, &key, &validation)
        .map_err(|_| UNREADABLE)?
        .claims;
    let now = Utc::now().timestamp();
    let as_text = || claims["iss"].as_str()?.parse().ok();
    if claims["iss"].as_u64().or_else(as_text) != Some(APP_ID) {
        return Err("'Issuer' claim ('iss') is not this App");
    }
    if claims["iat"].as_i64().is_none_or(|issued| issued > now) {
        return Err("'Issued at' claim ('iat') must be an Integer representing a time in the past");
    }
    match claims["exp"].as_i64() {
        Some(expires) if expires > now + 600 => {
            Err("'Expiration time' claim ('exp') is too far in the future")
        }
        Some(expires) if expires > now => Ok(()),
        _ => Err(
            "'Expiration time' claim ('exp') must be a numeric value representing a future time",
        ),
    }
}
