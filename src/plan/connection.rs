//! The ways to reach a target, and what each can run.

use strum::{IntoStaticStr, VariantArray};

use super::credentials::CredentialType;
use super::fields::{Fields, refuse};
use crate::error::Result;
use crate::node::Fence;

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Connection {
    Local,
    Http,
    Https,
    Database,
    Ssh,
    PowerShell,
    Agent,
}

impl Connection {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn read(fields: &Fields<'_>, key: &str) -> Option<Self> {
        if fields.get(key)?.to_text().eq_ignore_ascii_case("winrm") {
            let hint = "use `powershell`, which reaches Windows over SSH";
            fields.add(refuse("WinRM (`winrm`) is not offered").with_hint(hint));
            return None;
        }
        fields.choice(key, "connection type")
    }

    /// The guess for a tool that declares none.
    pub(super) fn infer(tool: &str, platform: Option<&str>, category: Option<&str>) -> Self {
        let is = |text: Option<&str>, word| text.is_some_and(|it| it.eq_ignore_ascii_case(word));
        let mut words = tool.split(|c: char| !c.is_alphanumeric());
        if is(platform, "windows") || words.any(|word| is(Some(word), "windows")) {
            Self::PowerShell
        } else if is(platform, "linux") {
            Self::Ssh
        } else if is(category, "api") {
            Self::Http
        } else if is(category, "database") {
            Self::Database
        } else {
            Self::Local
        }
    }

    /// Whether the fence runs on the target, and not on the executor.
    pub(super) fn is_remote(self) -> bool {
        matches!(self, Self::Ssh | Self::PowerShell | Self::Agent)
    }

    /// The credentials that it can use, the likeliest first.
    pub(super) fn credential_types(self) -> &'static [CredentialType] {
        use CredentialType::{ApiKey, Certificate, Password, SshKey};
        match self {
            Self::Ssh | Self::PowerShell => &[SshKey, Password],
            Self::Agent => &[ApiKey],
            Self::Https => &[Certificate, ApiKey, Password, SshKey],
            Self::Database => &[Password, Certificate, ApiKey, SshKey],
            Self::Local | Self::Http => &[ApiKey, Password, Certificate, SshKey],
        }
    }

    /// Refuses a fence that this connection can't run.
    pub(super) fn check(self, fence: &Fence, has_targets: bool) -> Result<()> {
        if fence.dialect.and_then(|dialect| dialect.connection) == Some(self.name()) {
            return Ok(());
        }
        let hint = match (self, fence.dialect.is_some_and(|dialect| dialect.is_shell)) {
            (Self::Ssh, _) => "it runs `sh` and `bash`; `agent` runs Lua and Python on a target",
            (Self::PowerShell, _) => "it runs `powershell` fences",
            (Self::Agent, _) => "it runs Lua and Python",
            (_, false) => return Ok(()),
            (Self::Local, _) if !has_targets => return Ok(()),
            _ => {
                "a shell fence reaches a target through `ssh` or `powershell`, and runs here \
                  only as a `local` step without targets"
            }
        };
        let (name, fence_type) = (self.name(), &fence.type_name);
        let message = format!("the connection `{name}` can't run this `{fence_type}` fence");
        Err(refuse(message).with_hint(hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_are_those_of_the_format() {
        let names: Vec<_> = Connection::VARIANTS.iter().map(|it| it.name()).collect();
        let expected = "local http https database ssh powershell agent";
        assert_eq!(names.join(" "), expected);
    }

    #[test]
    fn inference_reads_whole_words_and_puts_the_platform_first() {
        for (tool, platform, category, expected) in [
            ("ops/Windows_update", Some("linux"), None, "powershell"),
            ("windowsill", None, None, "local"),
            ("dump", Some("Linux"), Some("database"), "ssh"),
            ("dump", None, Some("database"), "database"),
            ("ping", Some("cloud"), Some("api"), "http"),
        ] {
            assert_eq!(Connection::infer(tool, platform, category).name(), expected);
        }
    }
}
