//! The `moonfence` command.

#[path = "system/allocator.rs"]
mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> std::process::ExitCode {
    moonfence::run_command_line()
}
