//! Reads CSV into rows of strings.

use std::collections::{HashMap, HashSet};
use std::io::{Chain, Read};

use csv::{Reader, ReaderBuilder, StringRecord};

use super::separator::{self, SEPARATORS};
use crate::error::{Error, ErrorKind, Result};

/// A last row that is added to the text. The reader lets an open quote take in the rest of its
/// input without an error, and this row is then missing.
const END_MARK: &str = "\n\0";
/// What the reader keeps for each field of a row.
const FIELD_COST: usize = 2 * size_of::<usize>();
/// The fields of a line this short take too little memory to be worth counting.
const SHORT_LINE: usize = 4096;

/// What the caller knows of the text.
pub(crate) struct Layout<'a> {
    pub separator: Option<u8>,
    /// The only columns to keep or, without headings, the names of the cells.
    pub columns: Option<&'a [String]>,
    pub has_headings: bool,
}

/// Told of the bytes that are about to be held, at least once a row. Its error ends the reading.
type Spend<'a> = dyn FnMut(usize) -> Result<()> + 'a;

/// The rows of a text, and their columns unless the cells have no names. Bad input is `fence_error`.
pub(crate) fn read<'t>(
    text: &'t str,
    layout: &Layout<'_>,
    spend: &mut Spend<'_>,
) -> Result<(Records<'t>, Option<Columns>)> {
    let (declared, text) = separator::declared(text);
    let known = layout.separator.or(declared);
    let likeliest = known.unwrap_or_else(|| separator::likeliest(text));
    Ok(match (layout.has_headings, layout.columns) {
        (true, _) if text.trim().is_empty() => (Records::new("", likeliest, spend)?, None),
        (true, Some(wanted)) => {
            let others = SEPARATORS
                .into_iter()
                .filter(|it| known.is_none() && *it != likeliest);
            let records =
                find_headings(text, [likeliest].into_iter().chain(others), wanted, spend)?;
            let columns = Columns::chosen(&records.current, wanted);
            let columns = columns.map_err(|why| records.error(&why))?;
            (records, Some(columns))
        }
        (true, None) => {
            let mut records = Records::new(text, likeliest, spend)?;
            records.advance(false, spend)?;
            let columns = Columns::of_first_row(&records.current);
            let columns = columns.map_err(|why| records.error(&why))?;
            (records, Some(columns))
        }
        (false, names) => (
            Records::new(text, likeliest, spend)?,
            names.map(Columns::named),
        ),
    })
}

/// Reads up to the first row that has all the wanted headings, trying each separator in turn.
fn find_headings<'t>(
    text: &'t str,
    separators: impl Iterator<Item = u8>,
    wanted: &[String],
    spend: &mut Spend<'_>,
) -> Result<Records<'t>> {
    let names: HashSet<&str> = wanted.iter().map(String::as_str).collect();
    // The error names a column that is missing from the row that came closest.
    let (mut most_found, mut missing) = (0, wanted.first());
    for separator in separators {
        let mut records = Records::new(text, separator, spend)?;
        while records.advance(false, spend)? {
            let cells = records.current.iter().map(str::trim);
            let found: HashSet<&str> = cells.filter_map(|cell| names.get(cell).copied()).collect();
            if found.len() == names.len() {
                return Ok(records);
            }
            if found.len() > most_found {
                most_found = found.len();
                missing = wanted.iter().find(|name| !found.contains(name.as_str()));
            }
        }
    }
    let missing = missing.map_or("", String::as_str);
    Err(ErrorKind::FenceError.because(format!("in the CSV, there is no column `{missing}`")))
}

/// The rows of a text, one at a time.
pub(crate) struct Records<'t> {
    text: &'t str,
    reader: Reader<Chain<&'t [u8], &'static [u8]>>,
    current: StringRecord,
}

impl<'t> Records<'t> {
    fn new(text: &'t str, separator: u8, spend: &mut Spend<'_>) -> Result<Self> {
        let long_lines = text.lines().filter(|line| line.len() > SHORT_LINE);
        let widths = long_lines.map(|line| line.matches(char::from(separator)).count());
        spend(widths.max().unwrap_or(0) * FIELD_COST)?;
        let reader = (ReaderBuilder::new().has_headers(false).flexible(true))
            .delimiter(separator)
            .from_reader(text.as_bytes().chain(END_MARK.as_bytes()));
        let current = StringRecord::new();
        Ok(Self {
            text,
            reader,
            current,
        })
    }

    /// The next row, which is checked against the columns.
    pub fn next(
        &mut self,
        columns: Option<&Columns>,
        spend: &mut Spend<'_>,
    ) -> Result<Option<&StringRecord>> {
        if !self.advance(columns.is_none_or(|it| it.width <= 1), spend)? {
            return Ok(None);
        }
        if let Some(columns) = columns {
            (columns.check(&self.current)).map_err(|why| self.error(&why))?;
        }
        Ok(Some(&self.current))
    }

    /// Moves to the next row, if there is one. Blank rows are skipped, except that in a table of
    /// one column a lone blank cell is data.
    fn advance(&mut self, is_one_column: bool, spend: &mut Spend<'_>) -> Result<bool> {
        loop {
            spend(0)?;
            let outcome = self.reader.read_record(&mut self.current);
            if !outcome.map_err(|why| self.error(&why.to_string()))? {
                return Ok(false);
            }
            if self.reader.position().byte() as usize > self.text.len() + 1 {
                return match self.current.as_slice() == &END_MARK[1..] {
                    true => Ok(false),
                    false => Err(self.error("a quote is never closed")),
                };
            }
            let is_blank = self.current.as_slice().trim().is_empty();
            if !is_blank || (is_one_column && self.current.len() == 1) {
                return Ok(true);
            }
        }
    }

    fn error(&self, why: &str) -> Error {
        let start = self.current.position().map_or(0, |it| it.byte() as usize);
        let rest = self.text.get(start..).unwrap_or_default();
        let rest = rest.trim_start_matches(['\r', '\n']);
        let line = self.text[..self.text.len() - rest.len()]
            .matches('\n')
            .count()
            + 1;
        ErrorKind::FenceError.because(format!("in line {line} of the CSV, {why}"))
    }
}

/// Which cells of a row are kept, under which names.
pub(crate) struct Columns {
    kept: Vec<(String, usize)>,
    /// A cell beyond this many must be empty, since it has no heading.
    width: usize,
    /// Whether the first row was taken for the headings, though it may be a title.
    is_assumed: bool,
    /// Whether some of them have the same name, as blank headings do.
    has_namesakes: bool,
}

impl Columns {
    fn named(names: &[String]) -> Self {
        Self {
            kept: names.iter().cloned().zip(0..).collect(),
            width: names.len(),
            has_namesakes: names.iter().collect::<HashSet<_>>().len() < names.len(),
            is_assumed: false,
        }
    }

    fn of_first_row(row: &StringRecord) -> Result<Self, String> {
        let mut names: Vec<_> = row.iter().map(|name| name.trim().to_owned()).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names
            .iter()
            .find(|name| !name.is_empty() && !seen.insert(*name))
        {
            let advice = "name the others in `columns`, or use `headers = false`";
            return Err(format!("the column `{name}` is repeated: {advice}"));
        }
        // A spreadsheet pads a title with separators, which make no columns.
        if names.iter().skip(1).all(String::is_empty) {
            names.truncate(1);
        }
        Ok(Self {
            is_assumed: true,
            ..Self::named(&names)
        })
    }

    fn chosen(headings: &StringRecord, wanted: &[String]) -> Result<Self, String> {
        let mut places: HashMap<_, _> = wanted.iter().map(|name| (name.as_str(), None)).collect();
        for (at, name) in headings.iter().map(str::trim).enumerate() {
            if places
                .get_mut(name)
                .is_some_and(|place| place.replace(at).is_some())
            {
                return Err(format!(
                    "the column `{name}` is repeated: use `headers = false`"
                ));
            }
        }
        let placed = |name: &String| Some((name.clone(), places.remove(name.as_str())??));
        Ok(Self {
            kept: wanted.iter().filter_map(placed).collect(),
            width: headings.len(),
            has_namesakes: false,
            is_assumed: false,
        })
    }

    /// The cells that are kept, by name. A missing one is empty, and an empty one with no name is
    /// only padding.
    pub fn cells<'c, 'r>(
        &'c self,
        record: &'r StringRecord,
    ) -> impl Iterator<Item = (&'c str, &'r str)> + Clone {
        (self.kept.iter())
            .map(|(name, at)| (name.as_str(), record.get(*at).unwrap_or_default()))
            .filter(|(name, cell)| !name.is_empty() || !cell.is_empty())
    }

    fn check(&self, record: &StringRecord) -> Result<(), String> {
        let (cells, width) = (record.len(), self.width);
        if (width..cells).any(|at| !record[at].is_empty()) {
            return Err(self.misfit(format!("there are {cells} cells for {width} columns")));
        }
        if self.has_namesakes {
            let mut seen = HashSet::new();
            if !self.cells(record).all(|(name, _)| seen.insert(name)) {
                return Err(self.misfit("two cells have no column's name".into()));
            }
        }
        Ok(())
    }

    fn misfit(&self, why: String) -> String {
        let Some((first, _)) = self.kept.first().filter(|_| self.is_assumed) else {
            return why;
        };
        format!("{why}. If the row of `{first:.80}` is a title, name the headings in `columns`")
    }
}
