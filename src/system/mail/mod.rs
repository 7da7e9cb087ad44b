//! Sends mail through the SMTP server that the operator has named.

mod message;

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{self, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;
use tokio::time::{timeout, timeout_at};
use url::Url;

pub(crate) use self::message::Message;
use self::message::mailbox;
use crate::error::{Error, ErrorKind, Result};

/// A server is given up on this long before the call's deadline, so that the error can name it.
const DEADLINE_MARGIN: Duration = Duration::from_millis(200);
const QUIT_TIMEOUT: Duration = Duration::from_millis(100);

/// The reply by which a server asks for a login, or for TLS.
const AUTHENTICATION_REQUIRED: u16 = 530;

/// Making one connects to nothing.
pub(crate) struct MailServer {
    host: String,
    port: u16,
    /// `smtps://`: the connection starts with TLS, and isn't upgraded to it.
    starts_with_tls: bool,
    login: Option<Credentials>,
    default_from: Option<Mailbox>,
    tls: OnceLock<TlsParameters>,
}

impl MailServer {
    /// No error repeats the URL, which someone may have put a password into.
    pub fn new(url: &str, password: Option<String>, from: Option<&str>) -> Result<Self> {
        let wrong = |why: &str| ErrorKind::BadRequest.because(format!("--smtp {why}"));
        let malformed = || wrong("is written as smtps://user@host, or as smtp://user@host:587");
        let url = Url::parse(url).map_err(|_| malformed())?;
        if url.password().is_some() {
            let error = wrong("can't hold a password, which any process list would show");
            return Err(error.with_hint("set MOONFENCE_SMTP_PASSWORD"));
        }
        let is_bare = matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none();
        let host = url.host_str().filter(|_| is_bare).ok_or_else(malformed)?;
        let user = percent_decode_str(url.username()).decode_utf8_lossy();
        let login = match (&*user, password) {
            ("", None) => None,
            ("", Some(_)) => return Err(wrong("names no user for MOONFENCE_SMTP_PASSWORD")),
            (user, password) => Some(Credentials::new(user.into(), password.unwrap_or_default())),
        };
        let usual_port = match url.scheme() {
            "smtps" => SUBMISSIONS_PORT,
            "smtp" if login.is_some() => SUBMISSION_PORT,
            "smtp" => SMTP_PORT,
            _ => return Err(malformed()),
        };
        let from = from.map(|from| mailbox("--mail-from", from)).transpose()?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(usual_port),
            starts_with_tls: url.scheme() == "smtps",
            login,
            default_from: from.or_else(|| user.parse().ok()),
            tls: OnceLock::new(),
        })
    }

    /// Returns once the server has taken the message, for all of its recipients.
    pub async fn send(self: &Arc<Self>, mut message: Message, deadline: Instant) -> Result<()> {
        let from = message.from.take().or_else(|| self.default_from.clone());
        let from = from.ok_or_else(|| {
            (ErrorKind::BadRequest.because("the mail has no sender"))
                .with_hint("give `from`, or start moonfence with --mail-from")
        })?;
        // Encoding attachments and loading the system's certificates are too slow for this thread.
        let server = self.clone();
        let preparing = tokio::task::spawn_blocking(move || {
            let message = message.compose(from)?;
            Ok::<_, Error>((
                message.envelope().clone(),
                message.formatted(),
                server.tls()?,
            ))
        });
        let prepared = preparing.await;
        let (envelope, bytes, tls) =
            prepared.map_err(|why| ErrorKind::Io.because(why.to_string()))??;

        let left = deadline.saturating_duration_since(Instant::now());
        let give_up = deadline - DEADLINE_MARGIN.min(left / 4);
        let late = |consequence: &str| {
            let message = format!("{} didn't answer in time: {consequence}", self.name());
            ErrorKind::Timeout.because(message)
        };
        let connecting = timeout_at(give_up.into(), self.connect(tls)).await;
        let mut connection = connecting.map_err(|_| late("the mail wasn't sent"))??;
        let sending = timeout_at(
            give_up.into(),
            self.hand_over(&mut connection, &envelope, &bytes),
        );
        sending
            .await
            .map_err(|_| late("it may have taken the mail"))??;
        let _mail_is_sent_either_way =
            timeout(QUIT_TIMEOUT.min(left / 8), connection.abort()).await;
        Ok(())
    }

    async fn connect(&self, tls: TlsParameters) -> Result<AsyncSmtpConnection> {
        let (address, own_name) = ((self.host.as_str(), self.port), ClientId::default());
        // lettre's own words, such as "Connection error", add nothing to their cause.
        let failed = |why: smtp::Error| match why.status() {
            Some(_) => self.unavailable(&why),
            None => self.unavailable(&innermost(&why)),
        };
        let wrapper = self.starts_with_tls.then(|| tls.clone());
        let connecting =
            AsyncSmtpConnection::connect_tokio1(address, None, &own_name, wrapper, None);
        let mut connection = connecting.await.map_err(failed).map_err(|error| {
            match error.message().contains("InvalidContentType") {
                true => error.with_hint("that port doesn't start with TLS: try smtp://"),
                false => error,
            }
        })?;
        if connection.can_starttls() {
            connection.starttls(tls, &own_name).await.map_err(failed)?;
        }
        if let Some(login) = &self.login {
            if !connection.is_encrypted() && !self.is_on_loopback() {
                return Err(self.unavailable(&"it offers no STARTTLS, so the password wasn't sent"));
            }
            let logging_in = connection.auth(DEFAULT_MECHANISMS, login).await;
            logging_in.map_err(|why| {
                (self.unavailable(&format!("the login failed: {why}")))
                    .with_hint("check the user in --smtp, and MOONFENCE_SMTP_PASSWORD")
            })?;
        }
        Ok(connection)
    }

    /// A refusal for good is `bad_request`, so that an alert isn't tried again in vain.
    async fn hand_over(
        &self,
        connection: &mut AsyncSmtpConnection,
        envelope: &Envelope,
        bytes: &[u8],
    ) -> Result<()> {
        let sent = connection.send(envelope, bytes).await;
        sent.map(drop).map_err(|why| {
            if why.is_permanent() && why.status().map(u16::from) != Some(AUTHENTICATION_REQUIRED) {
                ErrorKind::BadRequest.because(format!("{} refused the mail: {why}", self.name()))
            } else {
                self.unavailable(&why)
            }
        })
    }

    /// On loopback, `smtp://` may go without TLS, so there it also takes the self-signed certificate
    /// that a local relay comes with.
    fn tls(&self) -> Result<TlsParameters> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls.clone());
        }
        let is_optional = !self.starts_with_tls && self.is_on_loopback();
        let built = TlsParameters::builder(self.host.clone())
            .dangerous_accept_invalid_certs(is_optional)
            .dangerous_accept_invalid_hostnames(is_optional)
            .build_rustls();
        let built = built.map_err(|why| self.unavailable(&why))?;
        Ok(self.tls.get_or_init(|| built).clone())
    }

    fn is_on_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }

    fn name(&self) -> String {
        format!("the mail server at {}:{}", self.host, self.port)
    }

    fn unavailable(&self, why: &dyn std::fmt::Display) -> Error {
        ErrorKind::Unavailable.because(format!("can't use {}: {why}", self.name()))
    }
}

fn innermost<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, innermost)
}
