//! The flags that name a mail server.

use crate::error::Result;
use crate::runtime::Options;
use crate::system::mail::MailServer;

#[derive(clap::Args)]
#[command(next_help_heading = "Mail")]
pub(super) struct MailFlags {
    /// The mail server, as smtps://user@host or smtp://…; its password is MOONFENCE_SMTP_PASSWORD
    #[arg(
        long,
        global = true,
        env = "MOONFENCE_SMTP",
        hide_env_values = true,
        value_name = "URL"
    )]
    smtp: Option<String>,
    /// The sender of mail that names none [default: the user, if that is an address]
    #[arg(
        long,
        global = true,
        env = "MOONFENCE_MAIL_FROM",
        value_name = "ADDRESS"
    )]
    #[arg(hide_short_help = true)]
    mail_from: Option<String>,
}

impl MailFlags {
    pub fn equip(&self, options: Options) -> Result<Options> {
        let Some(url) = self.smtp.as_deref().filter(|it| !it.is_empty()) else {
            return Ok(options);
        };
        let password = std::env::var("MOONFENCE_SMTP_PASSWORD").ok();
        let password = password.filter(|it| !it.is_empty());
        let from = self.mail_from.as_deref().filter(|it| !it.is_empty());
        Ok(options.mail_server(MailServer::new(url, password, from)?))
    }
}
