//! Where the broker is, and how to log in to it.

use std::path::{Path, PathBuf};

use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::error::{Error, ErrorKind, Result};
use crate::plan::fields::refuse;

/// Words of the client's errors, which have no kinds for these causes, and what to do about each.
const REMEDIES: [(&str, &str); 4] = [
    (
        "does not offer it",
        "it has no TLS: give it a `tls` block, or use nats:// without --nats-ca and --nats-cert",
    ),
    (
        "CaUsedAsEndEntity",
        "its certificate is an authority's: make it with `-addext basicConstraints=CA:FALSE`",
    ),
    (
        "certificate",
        "--nats-ca names its authority, and --nats-cert this client's certificate",
    ),
    (
        "expected INFO",
        "either that is no broker, or it has `handshake_first: true`, which must be a duration",
    ),
];

/// Not `Debug`, and no error quotes the URL: it may hold a password.
pub(crate) struct Access {
    pub(super) servers: Vec<ServerAddr>,
    login: Login,
    /// A `.creds` file, or a file that holds an NKey's seed.
    pub key_file: Option<PathBuf>,
    /// The authority to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// This client's certificate, and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[cfg_attr(test, derive(Debug, PartialEq))]
enum Login {
    None,
    Token(String),
    Password { user: String, password: String },
}

impl Access {
    /// Reads `[SCHEME://][USER:PASSWORD@ | TOKEN@]HOST[:PORT][,HOST[:PORT]]…`.
    pub fn new(url: &str) -> Result<Self> {
        let malformed = |why: &str| {
            refuse(format!("the broker's URL {why}")).with_hint(
                "write it as nats://HOST:4222, tls://USER:PASSWORD@HOST or tls://TOKEN@ONE,OTHER",
            )
        };
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("nats", url.trim()));
        let scheme = scheme.to_ascii_lowercase();
        if scheme != "nats" && scheme != "tls" {
            return Err(malformed("starts with neither nats:// nor tls://"));
        }
        let (login, hosts) = rest.rsplit_once('@').unwrap_or(("", rest));
        if login.contains("://") {
            return Err(malformed("may have a login only before its first host"));
        }
        let server = |host: &str| {
            let host = host.trim();
            let host = host.strip_prefix(&format!("{scheme}://")).unwrap_or(host);
            let host = host.trim_end_matches('/');
            let is_bare = !host.is_empty() && !host.contains(['/', '?', '#']);
            let address = format!("{scheme}://{host}").parse().ok();
            address.filter(|_| is_bare)
        };
        let servers = hosts.split(',').map(server).collect::<Option<_>>();
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            servers: servers.ok_or_else(|| malformed("has a wrong host or port"))?,
            login: match login.split_once(':') {
                Some((user, password)) => Login::Password {
                    user: decode(user),
                    password: decode(password),
                },
                None if login.is_empty() => Login::None,
                None => Login::Token(decode(login)),
            },
            key_file: None,
            ca: None,
            identity: None,
        })
    }

    /// The hosts and ports, for messages.
    pub fn address(&self) -> String {
        let describe = |server: &ServerAddr| format!("{}:{}", server.host(), server.port());
        let all: Vec<_> = self.servers.iter().map(describe).collect();
        all.join(",")
    }

    pub(super) fn secret(&self) -> Option<&str> {
        match &self.login {
            Login::None => None,
            Login::Token(secret) => Some(secret),
            Login::Password { password, .. } => Some(password),
        }
    }

    pub(super) fn options(&self) -> Result<ConnectOptions> {
        let mut options = match &self.login {
            Login::None => ConnectOptions::new(),
            Login::Token(token) => ConnectOptions::with_token(token.clone()),
            Login::Password { user, password } => {
                ConnectOptions::with_user_and_password(user.clone(), password.clone())
            }
        };
        if let Some(path) = &self.key_file {
            options = with_key(options, path)?;
        }
        // The client reads these again at each connection, and its errors don't name them.
        if let Some(ca) = &self.ca {
            check_certificate(ca)?;
            options = options.add_root_certificates(ca.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            check_certificate(certificate).and(read(key))?;
            options = options
                .add_client_certificate(certificate.clone(), key.clone())
                .require_tls(true);
        }
        Ok(options)
    }

    /// Why there is no connection, and what to do about it.
    pub(super) fn explain(&self, why: &ConnectError) -> Error {
        let address = self.address();
        if let ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication =
            why.kind()
        {
            let hint = match (&self.login, &self.key_file) {
                (Login::None, None) => {
                    "put USER:PASSWORD@ or TOKEN@ in its URL, or give --nats-creds"
                }
                _ => "the login is wrong or has expired: the broker's log says which",
            };
            let message = format!("the broker at {address} refused the login");
            return ErrorKind::Unauthorized.because(message).with_hint(hint);
        }
        let why = why.to_string();
        let remedy = REMEDIES.iter().find(|(words, _)| why.contains(words));
        ErrorKind::Unavailable
            .because(format!("can't reach the broker at {address}: {why}"))
            .with_hint(remedy.map_or("is `nats-server -js` running there?", |(_, hint)| hint))
    }
}

fn check_certificate(path: &Path) -> Result<()> {
    match read(path)?.contains("BEGIN CERTIFICATE") {
        true => Ok(()),
        false => Err(refuse(format!(
            "{} holds no PEM certificate",
            path.display()
        ))),
    }
}

fn with_key(options: ConnectOptions, path: &Path) -> Result<ConnectOptions> {
    let text = read(path)?;
    let text = crate::formats::without_bom(text.as_str()).trim();
    if text.starts_with("SU") && !text.contains(char::is_whitespace) {
        return Ok(options.nkey(text.to_owned()));
    }
    options.credentials(&format!("{text}\n")).map_err(|_| {
        let path = path.display();
        refuse(format!(
            "{path} is neither a .creds file nor a user's NKey seed"
        ))
    })
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path)
        .map_err(|why| ErrorKind::Io.because(format!("can't read {}: {why}", path.display())))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    #[test]
    fn urls_are_read_as_people_write_them() {
        for (url, address, secret) in [
            ("box", "box:4222", None),
            (" NATS://box:1/ ", "box:1", None),
            ("tls://t0ken@a,b:2", "a:4222,b:2", Some("t0ken")),
            (
                "nats://u:p@ss/,:x@a, nats://b",
                "a:4222,b:4222",
                Some("p@ss/,:x"),
            ),
        ] {
            let access = Access::new(url).unwrap();
            assert_eq!((&*access.address(), access.secret()), (address, secret));
        }
    }

    #[test]
    fn a_wrong_url_is_not_quoted() {
        for url in [
            "http://u:hunter2@a",
            "nats://u:hunter2",
            "nats://u:hunter2@",
            "nats://u:hunter2@a:port",
            "nats://u:hunter2@a,nats://u:hunter2@b",
            "tls://u:hunter2@a,nats://b",
        ] {
            let error = Access::new(url).err().unwrap();
            assert!(!format!("{error:?}").contains("hunter2"), "{url}");
        }
    }

    proptest! {
        #![proptest_config(generate::config(200))]

        #[test]
        fn any_login_can_be_given_with_percent_escapes(user in generate::text(), password in generate::text()) {
            let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
            let access = Access::new(&format!("{}:{}@box", escaped(&user), escaped(&password))).unwrap();
            prop_assert_eq!(access.login, Login::Password { user, password });
        }
    }
}
