//! `ssh`: an `sh` or `bash` fence on the target.

use super::Attempt;
use super::openssh::{OpenSsh, Script};
use crate::engines::shell::{self, quote};
use crate::error::Result;
use crate::plan::executor::Outcome;
use crate::plan::random_name;

pub(super) async fn run(openssh: &OpenSsh, attempt: &Attempt<'_>) -> Result<Outcome> {
    let mark = random_name()?;
    let input = quote(&String::from_utf8_lossy(&attempt.shell_input().await?));
    let (program, arguments) = shell::command_line(&attempt.fence.type_name);
    let arguments: Vec<String> = arguments.iter().map(|word| quote(word)).collect();
    let arguments = arguments.join(" ");

    // When the client goes away, sshd only closes the command's input, so the script watches it. The braces
    // keep any of this from running if only a part arrives.
    let input = format!(
        "{{
exec 3<&0
{{ read -r _ <&3; kill -s KILL 0; }} >/dev/null 2>&1 &
watcher=$!
printf %s {input} | {program} {arguments} 3<&-
status=$?
kill $watcher
echo {mark}$status
echo {mark}$status >&2
}}"
    );
    // Plain enough for any login shell to pass on. Not every `head` has `-c`, and `dd` is slow.
    let length = input.len();
    let read = format!(
        "head -c {length} 2>/dev/null || dd bs=1 count={length} 2>/dev/null || \
         {{ echo the target needs head or dd >&2; echo exit 127; }}"
    );
    let command = format!(r#"sh -c 'echo {mark}; echo {mark} >&2; eval "$({read})"'"#);
    let script = Script {
        command,
        input,
        mark,
    };
    openssh.run(attempt, &script).await
}
