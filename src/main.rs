//! The `moonfence` command.

#[path = "system/allocator.rs"]
mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> std::process::ExitCode {
    allocator::keep_no_spares_here();
    moonfence::run_command_line()
}
