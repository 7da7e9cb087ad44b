//! Splits the input into lines, keeping only so much of each.

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// The next line, without its end. One that is too long is cut a byte past the limit.
pub(super) async fn next(
    input: &mut (impl AsyncBufRead + Unpin),
    longest: usize,
) -> Option<Vec<u8>> {
    let mut line = piece(input, longest.saturating_add(1)).await?;
    if line.pop_if(|last| *last == b'\n').is_none() && line.len() > longest {
        while (piece(input, 64 * 1024).await).is_some_and(|rest| !rest.ends_with(b"\n")) {}
    }
    Some(line)
}

/// Up to the end of the line, but at most so many bytes. `None` at the end of the input.
async fn piece(input: &mut (impl AsyncBufRead + Unpin), most: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = input.take(most as u64).read_until(b'\n', &mut bytes).await;
    (length.ok()? > 0).then_some(bytes)
}
