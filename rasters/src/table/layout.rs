//! Finds a table's separator, its header and its first row, from a sample of its first lines.

use std::cmp::Reverse;

use super::cell::{Class, Vocabulary, is_quantity, is_unit, may_part_thousands};
use super::lines::{Line, Lines, SEPARATORS};
use crate::error::Result;

/// The sample ends after so many lines that are no comments, or after a few long ones.
const SAMPLE_LINES: usize = 300;
const SAMPLE_BYTES: usize = 1 << 20;
const FEWEST_SAMPLE_LINES: usize = 4;
const MOST_COMMENTS: usize = 10_000;

pub struct Layout {
    pub separator: u8,
    /// Empty if there is none.
    pub header: Vec<String>,
    /// The usual number of fields in a row.
    pub width: usize,
    /// Whether the last line above the rows is a title, and not their header or their units.
    pub follows_title: bool,
    /// The line from which on all are rows, comments or empty.
    first_line: usize,
}

struct Sampled {
    line: Line,
    classes: Vec<Class>,
    is_comment: bool,
}

struct Sample<'a> {
    lines: Vec<Sampled>,
    separator: u8,
    vocabulary: Vocabulary<'a>,
    width: usize,
    /// For each column, `Number` or `Time` if most rows have that there, and otherwise `Word`.
    columns: Vec<Class>,
}

impl Layout {
    /// `None` if no line near the start looks like a row.
    pub fn find(mut source: Lines, vocabulary: Vocabulary) -> Result<Option<Layout>> {
        let (mut lines, mut count, mut bytes) = (Vec::new(), 0, 0);
        while count < SAMPLE_LINES
            && (bytes < SAMPLE_BYTES || count < FEWEST_SAMPLE_LINES)
            && lines.len() < MOST_COMMENTS
            && source.next_line()?
        {
            if !source.is_empty() && !source.is_comment(vocabulary) {
                (count, bytes) = (count + 1, bytes + source.text.len());
            }
            lines.push(Line::clone(&source));
        }
        let samples = SEPARATORS.map(|separator| Sample::new(&lines, separator, vocabulary));
        let best = samples.into_iter().min_by_key(|sample| Reverse(sample.fitness()));
        Ok(best.and_then(|sample| sample.layout()))
    }

    /// Leaves the lines just before the first that may be a row.
    pub fn skip_to_rows(&self, mut lines: Lines) -> Result<Lines> {
        lines.separator = self.separator;
        while lines.lines_read() + 1 < self.first_line && lines.next_line()? {}
        Ok(lines)
    }
}

impl Sampled {
    fn count(&self, wanted: &[Class]) -> usize {
        self.classes.iter().filter(|class| wanted.contains(class)).count()
    }

    fn values(&self) -> usize {
        self.count(&[Class::Number, Class::Time])
    }

    fn filled(&self) -> usize {
        self.classes.len() - self.count(&[Class::Empty])
    }

    fn has_text(&self) -> bool {
        !self.is_comment && self.filled() > 0
    }
}

impl<'a> Sample<'a> {
    fn new(lines: &[Line], separator: u8, vocabulary: Vocabulary<'a>) -> Sample<'a> {
        let lines = lines.iter().map(|line| {
            let mut line = line.clone();
            line.split(separator);
            let is_comment = line.is_comment(vocabulary);
            if is_comment {
                line = line.uncommented(separator);
            }
            let classes = line.fields().map(|field| Class::of(field, vocabulary)).collect();
            Sampled { line, classes, is_comment }
        });
        let lines: Vec<_> = lines.collect();
        let nearly_values = [Class::Number, Class::Time, Class::Missing, Class::Damaged];
        let rows = || lines.iter().filter(|it| it.has_text() && it.count(&nearly_values) > 0);
        let widths = || rows().map(|row| row.classes.len());
        // Of equally common widths the last is taken, since titles come first.
        let width = widths().max_by_key(|&it| widths().filter(|&other| other == it).count());
        let width = width.unwrap_or(0);
        let mut tallies = vec![[0; 3]; width];
        for row in rows().filter(|row| row.classes.len() == width) {
            for ([numbers, times, words], class) in tallies.iter_mut().zip(&row.classes) {
                match class {
                    Class::Empty => {}
                    Class::Time => *times += 1,
                    Class::Word => *words += 1,
                    _ => *numbers += 1,
                }
            }
        }
        let columns = tallies.into_iter().map(|[numbers, times, words]| {
            if words > numbers + times {
                Class::Word
            } else if times > numbers {
                Class::Time
            } else {
                Class::Number
            }
        });
        Sample { columns: columns.collect(), lines, separator, vocabulary, width }
    }

    /// The right separator parts the most lines into values, and cuts the fewest numbers in two.
    fn fitness(&self) -> (usize, usize, Reverse<usize>) {
        let is_parted = |line: &&Sampled| match self.separator {
            // Blanks part the words of a title too.
            b' ' => line.values() > line.count(&[Class::Word]),
            _ => line.classes.len() > 1 && line.values() > 0,
        };
        let rows = || self.lines.iter().filter(|line| line.has_text()).filter(is_parted);
        let header = if rows().next().is_some() { self.named_header() } else { None };
        // Under the single heading `rain`, the comma of `0,5` is a decimal one.
        let fits = |header: &Sampled| match header.filled() {
            1 => {
                self.width == 1
                    && !self.lines.iter().any(|it| may_part_thousands(&it.line.text, b','))
            }
            _ => self.width > 1 && self.separator != b' ',
        };
        let agrees = header.is_some_and(|index| fits(&self.lines[index]));
        let damaged = rows().map(|row| row.count(&[Class::Damaged])).sum();
        (usize::from(agrees), rows().count(), Reverse(damaged))
    }

    /// Whether a line has values where the rows have them, and no words there.
    fn is_sound_row(&self, line: &Sampled) -> bool {
        let cells = || line.classes.iter().zip(&self.columns).filter(|it| *it.1 != Class::Word);
        line.has_text()
            && cells().all(|(class, _)| !matches!(class, Class::Word | Class::Damaged))
            && cells().any(|(class, _)| *class != Class::Empty)
            && (line.classes.len() == self.width || line.count(&[Class::Word]) == 0)
    }

    /// Whether a line is more like a row with a slip in it than like a title.
    fn may_be_row(&self, line: &Sampled) -> bool {
        let words = line.count(&[Class::Word]);
        line.has_text()
            && 2 * words <= line.filled()
            && (words == 0 || line.classes.len() == self.width)
    }

    fn headings(&self, line: &Sampled) -> usize {
        line.line.texts().iter().filter(|text| (self.vocabulary.is_heading)(text)).count()
    }

    /// The line that has most of the headings that the reader looks for.
    fn named_header(&self) -> Option<usize> {
        let is_all_values = |line: &Sampled| self.is_sound_row(line) && line.values() == self.width;
        let end = self.lines.iter().position(is_all_values);
        let end = end.or_else(|| self.lines.iter().rposition(|line| self.may_be_row(line)))?;
        let candidates = self.lines[..end].iter().enumerate().filter(|(_, line)| {
            line.values() == 0 && (!line.is_comment || line.filled() == self.width)
        });
        let ranked = candidates
            .map(|(index, it)| (self.headings(it), !it.is_comment, it.filled(), Reverse(index)));
        let (headings, .., Reverse(index)) = ranked.max()?;
        // A title may happen to be such a heading, with the real header under it.
        let mut above_rows =
            self.lines[index + 1..end].iter().take_while(|it| !self.is_sound_row(it));
        let is_title = above_rows.any(|it| {
            it.has_text()
                && it.values() == 0
                && it.filled() > self.lines[index].filled()
                && !self.is_units(it)
        });
        (headings > 0 && !is_title).then_some(index)
    }

    /// Whether a line under the header cannot be a row, as one of units cannot.
    fn is_units(&self, sampled: &Sampled) -> bool {
        let mut cells = sampled.line.fields().zip(&sampled.classes);
        let has_missing = cells.any(|(field, class)| *class == Class::Missing && field != b"-");
        let above_values = || {
            let cells = sampled.line.fields().zip(&self.columns);
            cells.filter(|cell| *cell.1 != Class::Word).map(|cell| cell.0)
        };
        // In a table of dates, a row has one.
        let says_so = self.columns.contains(&Class::Time) || above_values().any(is_unit);
        sampled.values() == 0 && !has_missing && says_so && !above_values().any(is_quantity)
    }

    fn layout(self) -> Option<Layout> {
        let texts = |from: usize| (from..self.lines.len()).filter(|&at| self.lines[at].has_text());
        let (header, last_above) = match self.named_header() {
            Some(header) => {
                let units = texts(header + 1).take_while(|&at| self.is_units(&self.lines[at]));
                (Some(header), Some(units.last().unwrap_or(header)))
            }
            None => self.header_by_shape()?,
        };
        let follows_title = header.is_none() && last_above.is_some();
        let first_line = match last_above {
            Some(above) => self.lines.get(above + 1)?.line.number,
            // Empty lines at the very top are only spacing, unless they have separators.
            None => {
                self.lines
                    .iter()
                    .find(|it| !it.is_comment && !it.line.text.trim_ascii().is_empty())?
                    .line
                    .number
            }
        };
        let header = header.map(|index| &self.lines[index].line);
        Some(Layout {
            separator: self.separator,
            header: header.map(|line| self.names(line)).unwrap_or_default(),
            width: self.width,
            follows_title,
            first_line,
        })
    }

    /// The header, if any, and the last line above the rows, going up from the first sound row.
    fn header_by_shape(&self) -> Option<(Option<usize>, Option<usize>)> {
        let sound = self.lines.iter().position(|line| self.is_sound_row(line));
        let first = sound.or_else(|| self.lines.iter().position(|line| self.may_be_row(line)))?;
        if self.is_numbered_header(first) {
            return Some((Some(first), Some(first)));
        }
        let mut above =
            (0..first).rev().filter(|&at| self.lines[at].has_text()).skip_while(|&at| {
                let (line, next) = (&self.lines[at], &self.lines[at + 1]);
                let is_set_apart = line.count(&[Class::Word]) > 0 && next.filled() == 0;
                self.may_be_row(line) && !is_set_apart && self.headings(line) == 0
            });
        let Some(nearest) = above.next() else { return Some((None, None)) };
        let is_whole = |line: &Sampled| match self.width {
            1 => self.lines[nearest + 1].filled() > 0 || line.filled() == 1,
            width => {
                let corner = line.classes[0] == Class::Empty || line.line.text.starts_with(b"\"");
                line.filled() + usize::from(corner) >= width
                    || line.filled() > 1 && self.separator != b' '
            }
        };
        let is_units =
            self.lines[nearest].line.fields().any(is_unit) && self.is_units(&self.lines[nearest]);
        let over_units = above.next().filter(|&at| {
            is_units && self.lines[at].filled() >= self.lines[nearest].filled() && self.width > 1
        });
        let header = over_units.or(Some(nearest).filter(|&at| is_whole(&self.lines[at])));
        Some((header, Some(nearest)))
    }

    /// An empty corner and then the columns numbered from 0, as pandas writes them.
    fn is_numbered_header(&self, index: usize) -> bool {
        let is_number = |(number, name): (usize, &[u8])| name == number.to_string().as_bytes();
        let line = &self.lines[index].line;
        let rows = self.lines[index + 1..].iter().filter(|it| it.has_text());
        line.field(0).is_empty()
            && line.fields().skip(1).enumerate().all(is_number)
            && (line.width() > 2 || rows.map(|it| it.line.field(0)).enumerate().all(is_number))
    }

    fn names(&self, header: &Line) -> Vec<String> {
        let mut names = self.written_names(header);
        // R quotes its headings, and writes none above the names of the rows.
        if header.text.starts_with(b"\"") && names.len() + 1 == self.width && !self.is_padded() {
            names.insert(0, String::new());
        }
        names
    }

    /// Whether every row ends in a separator.
    fn is_padded(&self) -> bool {
        let mut rows = self.lines.iter().filter(|it| it.classes.len() == self.width);
        rows.all(|row| row.classes.last() == Some(&Class::Empty))
    }

    fn written_names(&self, header: &Line) -> Vec<String> {
        let texts = header.texts();
        if self.separator != b' ' {
            return texts;
        }
        if self.width == 1 {
            return vec![texts.join(" ")];
        }
        // Blanks part a heading from its unit too, as in `rain (mm)`.
        let mut names: Vec<String> = Vec::new();
        for text in texts {
            match names.last_mut() {
                Some(last) if text.starts_with(['(', '[']) => *last += &format!(" {text}"),
                _ => names.push(text),
            }
        }
        names
    }
}
