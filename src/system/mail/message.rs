//! A message as a fence describes it: checked first, and then written as MIME.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use lettre::message::header::{ContentTransferEncoding, ContentType, To};
use lettre::message::{self, Body, Mailbox, Mailboxes, MaybeString, MultiPart, SinglePart};
use serde::Deserialize;

use crate::error::{Error, ErrorKind, Result};
use crate::formats::{one_or_many, read_options};
use crate::value::{Map, Value};

/// As many as every server must take.
const MAX_RECIPIENTS: usize = 100;
/// For an address with its name, a subject, and an attachment's name or type.
const MAX_FIELD_BYTES: usize = 900;

#[derive(Deserialize)]
struct Options {
    to: Value,
    from: Option<String>,
    subject: String,
    text: Option<String>,
    html: Option<String>,
    #[serde(default)]
    attachments: Vec<AttachmentOptions>,
}

#[derive(Deserialize)]
struct AttachmentOptions {
    name: String,
    content: Option<String>,
    content_base64: Option<String>,
    r#type: Option<String>,
}

pub(crate) struct Message {
    to: Mailboxes,
    pub(super) from: Option<Mailbox>,
    subject: String,
    text: Option<String>,
    html: Option<String>,
    attachments: Vec<Attachment>,
}

struct Attachment {
    name: String,
    content: Vec<u8>,
    content_type: ContentType,
}

impl Message {
    /// Any fault is `bad_request`.
    pub fn read(options: &Map) -> Result<Self> {
        let options: Options = read_options("`mail.send`", options)?;
        let recipients = one_or_many(&options.to);
        if !(1..=MAX_RECIPIENTS).contains(&recipients.len()) {
            return Err(refuse(format!(
                "`to` needs 1 to {MAX_RECIPIENTS} addresses"
            )));
        }
        let to = recipients.iter().map(|it| mailbox("`to`", &it.to_text()));
        let from = options.from.map(|from| mailbox("`from`", &from));
        let attachments = options.attachments.into_iter().map(Attachment::read);
        check_field("`subject`", &options.subject)?;
        Ok(Self {
            to: to.collect::<Result<_>>()?,
            from: from.transpose()?,
            subject: options.subject,
            text: options.text,
            html: options.html,
            attachments: attachments.collect::<Result<_>>()?,
        })
    }

    pub(super) fn compose(self, from: Mailbox) -> Result<lettre::Message> {
        let text_part = |text: String| encoded(text, ContentTransferEncoding::QuotedPrintable);
        let head = lettre::Message::builder()
            .from(from)
            .header(To::from(self.to))
            .subject(self.subject)
            .message_id(None);
        let body = match (self.text, self.html) {
            (Some(text), Some(html)) => Part::Multi(MultiPart::alternative_plain_html(
                text_part(text),
                text_part(html),
            )),
            (None, Some(html)) => Part::Single(SinglePart::html(text_part(html))),
            (text, None) => Part::Single(SinglePart::plain(text_part(text.unwrap_or_default()))),
        };
        let attach = |parts: MultiPart, it: Attachment| parts.singlepart(it.into_part());
        let (is_alone, attachments) = (self.attachments.is_empty(), self.attachments.into_iter());
        let message = match body {
            Part::Single(body) if is_alone => head.singlepart(body),
            Part::Multi(body) if is_alone => head.multipart(body),
            Part::Single(body) => {
                head.multipart(attachments.fold(MultiPart::mixed().singlepart(body), attach))
            }
            Part::Multi(body) => {
                head.multipart(attachments.fold(MultiPart::mixed().multipart(body), attach))
            }
        };
        message.map_err(|why| refuse(format!("the mail can't be written: {why}")))
    }
}

enum Part {
    Single(SinglePart),
    Multi(MultiPart),
}

impl Attachment {
    fn read(options: AttachmentOptions) -> Result<Self> {
        let name = options.name;
        check_field("an attachment's `name`", &name)?;
        let wrong = |why: &str| refuse(format!("the attachment `{name}` {why}"));
        let guess = || {
            mime_guess::from_path(&name)
                .first_or_octet_stream()
                .to_string()
        };
        let mut content_type = options.r#type.unwrap_or_else(guess);
        check_field("an attachment's `type`", &content_type)?;
        let content = match (options.content, options.content_base64) {
            (Some(text), None) => {
                if content_type.starts_with("text/") && !content_type.contains("charset") {
                    content_type.push_str("; charset=utf-8");
                }
                text.into_bytes()
            }
            (None, Some(mut text)) => {
                text.retain(|it| !it.is_ascii_whitespace());
                let decoded = BASE64_STANDARD.decode(text);
                decoded.map_err(|why| wrong(&format!("is not base64: {why}")))?
            }
            _ => return Err(wrong("needs either `content` or `content_base64`")),
        };
        let content_type = ContentType::parse(&content_type);
        let content_type = content_type.map_err(|_| wrong("needs a `type` such as text/csv"))?;
        Ok(Self {
            name,
            content,
            content_type,
        })
    }

    fn into_part(self) -> SinglePart {
        let content = encoded(self.content, ContentTransferEncoding::Base64);
        message::Attachment::new(self.name).body(content, self.content_type)
    }
}

/// Left to choose, lettre would send ASCII as it is, with any stray carriage return or line feed.
/// Servers refuse those, or read the end of the message into them.
fn encoded(content: impl Into<MaybeString>, encoding: ContentTransferEncoding) -> Body {
    Body::new_with_encoding(content, encoding).unwrap_or_else(Body::new)
}

/// Reads `ann@example.com` or `Ann <ann@example.com>`.
pub(super) fn mailbox(what: &str, text: &str) -> Result<Mailbox> {
    check_field(what, text)?;
    let mailbox = text.trim().parse().ok().and_then(with_ascii_domain);
    mailbox.ok_or_else(|| {
        refuse(format!(
            "{what} has `{text:.200}`, which is not one mail address"
        ))
        .with_hint("write ann@example.com or Ann <ann@example.com>, and several as a list")
    })
}

/// Every server takes a domain such as `bücher.example` in its ASCII form, and only some as it is.
fn with_ascii_domain(mut mailbox: Mailbox) -> Option<Mailbox> {
    if !mailbox.email.domain().is_ascii() {
        let domain = url::Host::parse(mailbox.email.domain()).ok()?.to_string();
        mailbox.email = lettre::Address::new(mailbox.email.user(), domain).ok()?;
    }
    Some(mailbox)
}

/// A line break would start another header.
fn check_field(what: &str, text: &str) -> Result<()> {
    let is_refused =
        |it: char| it.is_control() && it != '\t' || matches!(it, '\u{2028}' | '\u{2029}');
    if text.len() > MAX_FIELD_BYTES {
        Err(refuse(format!("{what} is over {MAX_FIELD_BYTES} bytes")))
    } else if text.contains(is_refused) {
        Err(refuse(format!(
            "{what} holds a line break or another control character"
        )))
    } else {
        Ok(())
    }
}

fn refuse(message: String) -> Error {
    ErrorKind::BadRequest.because(message)
}
