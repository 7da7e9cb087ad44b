//! The `moonfence` command.

fn main() -> std::process::ExitCode {
    moonfence::run_command_line()
}
