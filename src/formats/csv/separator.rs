//! Finds the character that separates a text's cells.

pub(super) const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// How far down a table may begin, below a title.
const ROWS_EXAMINED: usize = 20;

/// How often each of the separators stands outside quotes in one row.
#[derive(Default)]
struct Counts {
    all: [usize; SEPARATORS.len()],
    /// Only those that no space follows: the comma in `Price, net` may be part of a heading.
    without_space: [usize; SEPARATORS.len()],
}

impl Counts {
    /// An index of `SEPARATORS`, of which the earlier wins a tie.
    fn likeliest(&self) -> usize {
        let indexes = (0..SEPARATORS.len()).rev();
        let best = indexes.max_by_key(|at| (self.without_space[*at], self.all[*at]));
        best.unwrap_or(0)
    }
}

/// The separator that Excel's first line `sep=;` names, and the text after that line.
pub(super) fn declared(text: &str) -> (Option<u8>, &str) {
    match text.as_bytes() {
        [b's', b'e', b'p', b'=', named] | [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] => {
            (Some(*named), &text["sep=;".len()..])
        }
        _ => (None, text),
    }
}

/// The first row's separator, unless that row is a title. It counts as a title if two later rows
/// lack its separator, and are split alike by another.
pub(super) fn likeliest(text: &str) -> u8 {
    let rows = count_in_first_rows(text);
    let of_first_row = rows.first().map_or(0, Counts::likeliest);
    let of_table_below = rows.windows(2).skip(1).find_map(|pair| {
        let other = pair[0].likeliest();
        let (upper, lower) = (pair[0].all, pair[1].all);
        let is_table = upper[of_first_row] == 0 && upper[other] > 0 && upper[other] == lower[other];
        is_table.then_some(other)
    });
    SEPARATORS[of_table_below.unwrap_or(of_first_row)]
}

fn count_in_first_rows(text: &str) -> Vec<Counts> {
    let (mut rows, bytes) = (Vec::new(), text.as_bytes());
    let (mut row, mut is_quoted) = (None::<Counts>, false);
    for (at, byte) in bytes.iter().enumerate() {
        is_quoted ^= *byte == b'"';
        if !is_quoted && matches!(byte, b'\r' | b'\n') {
            rows.extend(row.take());
            if rows.len() == ROWS_EXAMINED {
                break;
            }
            continue;
        }
        let counts = row.get_or_insert_default();
        if !is_quoted && let Some(index) = SEPARATORS.iter().position(|it| it == byte) {
            counts.all[index] += 1;
            counts.without_space[index] += usize::from(bytes.get(at + 1) != Some(&b' '));
        }
    }
    rows.extend(row);
    rows
}
