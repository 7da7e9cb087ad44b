//! JSON Web Tokens. The caller names the algorithm, and a token's header never does.

mod keys;
mod provider;

use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind as Flaw;
use jsonwebtoken::{Header, Validation};
use serde::Deserialize;

pub(crate) use self::keys::Key;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, describe_size};
use crate::value::{Map, Value};

const MAX_TOKEN_SIZE: usize = 64 * KIB;

/// The claims that hold seconds since 1970.
const TIME_CLAIMS: [&str; 3] = ["exp", "nbf", "iat"];

#[derive(Clone, Copy, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(try_from = "String")]
pub(crate) enum Algorithm {
    #[strum(serialize = "HS256")]
    Hs256,
    #[strum(serialize = "RS256")]
    Rs256,
    #[strum(serialize = "ES256")]
    Es256,
    #[strum(serialize = "EdDSA")]
    EdDsa,
}

impl TryFrom<String> for Algorithm {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        (name.parse()).map_err(|_| "must be HS256, RS256, ES256 or EdDSA")
    }
}

impl Algorithm {
    fn name(self) -> &'static str {
        self.into()
    }
}

impl From<Algorithm> for jsonwebtoken::Algorithm {
    fn from(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Hs256 => Self::HS256,
            Algorithm::Rs256 => Self::RS256,
            Algorithm::Es256 => Self::ES256,
            Algorithm::EdDsa => Self::EdDSA,
        }
    }
}

/// What a token must be.
#[derive(Deserialize)]
pub(crate) struct Expected {
    algorithm: Algorithm,
    audience: Option<String>,
    issuer: Option<String>,
}

/// Gives the claims. A fault of the token is `unauthorized`, and one of the key is `fence_error`.
pub(crate) fn verify(token: &str, key: &Key, expected: Expected, now: Timestamp) -> Result<Map> {
    provider::install();
    if token.len() > MAX_TOKEN_SIZE {
        return Err(invalid(format!(
            "is over {}",
            describe_size(MAX_TOKEN_SIZE)
        )));
    }
    let (token, algorithm) = (token.trim_ascii(), expected.algorithm);
    if token.is_empty() {
        return Err(invalid("is missing"));
    }
    if token.starts_with("Bearer ") {
        return Err(invalid("is malformed").with_hint("leave out the header's `Bearer `"));
    }
    let key = key.for_verifying(algorithm, token)?;

    let mut rules = Validation::new(algorithm.into());
    rules.required_spec_claims.clear();
    // Times are checked below, by the clock that a test can set.
    rules.validate_exp = false;
    if let Some(audience) = &expected.audience {
        rules.set_audience(&[audience]);
        rules.required_spec_claims.insert("aud".into());
    }
    if let Some(issuer) = &expected.issuer {
        rules.set_issuer(&[issuer]);
        rules.required_spec_claims.insert("iss".into());
    }
    let decoded = jsonwebtoken::decode(token, &key, &rules);
    let Value::Map(claims) = decoded.map_err(|why| explain(why, &expected))?.claims else {
        return Err(invalid("has claims that are not a map"));
    };

    let now = now.as_duration().as_secs_f64();
    let time = |name| {
        let seconds = claims.get(name).map(|it| it.as_float().ok_or(name));
        (seconds.transpose()).map_err(|name| invalid(format!("has an `{name}` that is no number")))
    };
    if time("exp")?.is_some_and(|end| end <= now) {
        return Err(invalid("has expired"));
    }
    if time("nbf")?.is_some_and(|start| now < start) {
        return Err(invalid("is not valid yet"));
    }
    Ok(claims)
}

/// A claim that is a time may be given as a datetime.
pub(crate) fn sign(mut claims: Map, key: &Key, algorithm: Algorithm) -> Result<String> {
    provider::install();
    for name in TIME_CLAIMS {
        if let Some(time) = claims.get_mut(name).filter(|it| it.as_float().is_none()) {
            let moment: Timestamp = time.to_text().parse().map_err(|_| {
                let wanted = "seconds since 1970, or a datetime with an offset";
                ErrorKind::BadRequest.because(format!("the claim `{name}` must be {wanted}"))
            })?;
            *time = moment.as_second().into();
        }
    }
    let header = Header::new(algorithm.into());
    let token = jsonwebtoken::encode(&header, &claims, &key.for_signing(algorithm)?);
    let token = token.map_err(|why| match why.kind() {
        Flaw::Provider(why) => keys::unfit(algorithm, why),
        _ => ErrorKind::FenceError.because(format!("the token can't be signed: {why}")),
    })?;
    if token.len() > MAX_TOKEN_SIZE {
        let limit = describe_size(MAX_TOKEN_SIZE);
        return Err(ErrorKind::Limit.because(format!("the token would be over {limit}")));
    }
    Ok(token)
}

fn invalid(why: impl std::fmt::Display) -> Error {
    ErrorKind::Unauthorized.because(format!("the token {why}"))
}

/// No message repeats any part of the token.
fn explain(why: jsonwebtoken::errors::Error, expected: &Expected) -> Error {
    match why.kind() {
        Flaw::InvalidSignature => invalid("has a signature that doesn't match the key"),
        Flaw::InvalidAlgorithm => {
            invalid(format!("is not signed with {}", expected.algorithm.name()))
        }
        Flaw::InvalidAudience if expected.audience.is_none() => {
            invalid("is meant for an audience, and none was named").with_hint("give `audience`")
        }
        Flaw::InvalidAudience => invalid("is meant for another audience"),
        Flaw::InvalidIssuer => invalid("is from another issuer"),
        Flaw::MissingRequiredClaim(name) => invalid(format!("has no `{name}`")),
        Flaw::InvalidClaimFormat(name) => invalid(format!("has a malformed `{name}`")),
        _ => invalid("is malformed"),
    }
}
