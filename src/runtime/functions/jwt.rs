//! `jwt`: signed tokens.

use super::arguments::{FromArgument, Mismatch};
use super::{Caller, Function};
use crate::engines::{Answer, Argument, Effect, Passing, Reach};
use crate::error::Result;
use crate::formats::jwt::{self, Algorithm, Key};
use crate::formats::read_options;
use crate::system::clock;
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("jwt.verify", Effect::Reads, Reach::Process)
            .summary(
                "The claims of a token that is signed with the key and in date. Any other raises.",
            )
            .takes(
                "options",
                "{ algorithm: JwtAlgorithm, audience?: string, issuer?: string }",
            )
            .returns("table<string, any>")
            .body(["token", "key", "options"], verify),
        Function::declare("jwt.sign", Effect::Reads, Reach::Process)
            .summary("A token with these claims, signed with a secret or a private key.")
            .takes("key", "string")
            .takes("options", "{ algorithm: JwtAlgorithm }")
            .returns("string")
            .body(["claims", "key", "options"], sign),
    ]
}

impl FromArgument for Key {
    const PASSING: Passing = Passing::Bytes;
    const LUA_TYPE: &'static str = "string|table";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        match value {
            Value::String(text) => Ok(Self::Text(text.into())),
            Value::Map(set) => Ok(Self::Set(set)),
            other => Err(Mismatch("a secret, PEM or a JWKS", other)),
        }
    }

    fn from_argument(argument: Argument) -> Result<Self, Mismatch> {
        match argument {
            Argument::Bytes(bytes) => Ok(Self::Text(bytes)),
            Argument::Value(value) => Self::from_value(value),
        }
    }
}

/// A request's missing header gives no token, which is then refused like any that is wrong.
fn verify(_: &Caller<'_>, (token, key, options): (Option<String>, Key, Map)) -> Result<Answer> {
    let expected = read_options("`jwt.verify`", &options)?;
    let claims = jwt::verify(&token.unwrap_or_default(), &key, expected, clock::now())?;
    Ok(Answer::Value(claims.into()))
}

#[derive(serde::Deserialize)]
struct SignOptions {
    algorithm: Algorithm,
}

fn sign(_: &Caller<'_>, (claims, key, options): (Map, Key, Map)) -> Result<Answer> {
    let SignOptions { algorithm } = read_options("`jwt.sign`", &options)?;
    Ok(Answer::Value(jwt::sign(claims, &key, algorithm)?.into()))
}
