//! Stands in for a command whose feature this build lacks. A parser of flags is large, so it has none.

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    #[arg(hide = true, allow_hyphen_values = true)]
    ignored: Vec<std::ffi::OsString>,
}
