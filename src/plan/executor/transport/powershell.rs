//! `powershell`: a `powershell` fence on the target, over SSH.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Attempt;
use super::openssh::{OpenSsh, Script};
use crate::error::Result;
use crate::plan::executor::Outcome;
use crate::plan::fields::refuse;
use crate::plan::random_name;

/// A script block that takes the mark and the block to run.
const SUPERVISOR: &str = include_str!("powershell.ps1");

pub(super) async fn run(openssh: &OpenSsh, attempt: &Attempt<'_>) -> Result<Outcome> {
    let program = attempt.host()?.text("powershell").unwrap_or("pwsh");
    if program.contains(|c: char| !c.is_alphanumeric() && !r"/\:._-~".contains(c)) {
        let message = "the host's `powershell` must be a program's name, or a path without spaces";
        return Err(refuse(message));
    }
    let mark = random_name()?;
    let fence = String::from_utf8_lossy(&attempt.shell_input().await?).into_owned();
    let whole = format!("& {{\n{SUPERVISOR}}} '{mark}' {{\n{fence}}}");
    let input = BASE64_STANDARD.encode(whole) + "\n";

    // In double quotes and without `$`, it reads the same to sh, cmd.exe and PowerShell.
    let command = format!(
        "{program} -NoProfile -NonInteractive -Command \"\
         [Console]::Out.WriteLine('{mark}'); [Console]::Error.WriteLine('{mark}'); \
         & ([ScriptBlock]::Create([Text.Encoding]::ASCII.GetString(\
         [Convert]::FromBase64String([Console]::In.ReadLine()))))\""
    );
    let script = Script {
        command,
        input,
        mark,
    };
    openssh.run(attempt, &script).await
}
