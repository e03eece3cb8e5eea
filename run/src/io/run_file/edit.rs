//! Changes the entries of a run file in place, so that its comments and its layout stay.

use toml_edit::{Array, DocumentMut, Item, RawString, TableLike, Value};
use toml_parser::lexer::TokenKind;

use super::{BY_NAME, flag_name, quoted};

/// What a key is to hold.
#[derive(PartialEq)]
pub enum Entry {
    /// As TOML.
    Single(String),
    /// The arguments of a flag that can be repeated.
    List(Vec<String>),
}

/// Gives an argument of a flag in the one spelling that [`Entry::List`] has for it.
pub type Normalise<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

/// `text` is valid TOML that says `before`. The result says `after`.
pub fn edited(
    text: &str,
    before: &[(String, Entry)],
    after: &[(String, Entry)],
    normalise: Normalise,
) -> Result<String, toml_edit::TomlError> {
    fn find<'a>(entries: &'a [(String, Entry)], flag: &str) -> Option<&'a Entry> {
        entries.iter().find(|entry| entry.0 == flag).map(|entry| &entry.1)
    }
    let mut document: DocumentMut = text.parse()?;
    document.retain(|key, _| {
        let flag = flag_name(key);
        find(before, &flag).is_none() || find(after, &flag).is_some()
    });
    for (flag, entry) in after.iter().filter(|(flag, entry)| find(before, flag) != Some(entry)) {
        let key = document.iter().map(|(key, _)| key).find(|key| flag_name(key) == *flag);
        let key = key.unwrap_or(flag).to_owned();
        let item = &mut document[&key];
        match (entry, item.as_table_like_mut()) {
            (Entry::Single(value), _) => replace(item, value.parse()?),
            (Entry::List(arguments), Some(table)) if BY_NAME.contains(&&**flag) => {
                let old = match find(before, flag) {
                    Some(Entry::List(old)) => &old[..],
                    _ => &[],
                };
                edit_table(table, old, arguments)
            }
            (Entry::List(arguments), _) => {
                let array = array_text(item.as_array(), flag, arguments, normalise);
                replace(item, array.parse()?)
            }
        }
    }
    Ok(with_comments_of(text, document.to_string()))
}

/// Keeps the comment beside the old value.
fn replace(item: &mut Item, mut value: Value) {
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

/// Edits a list of the form `set = { p = 1 }`, `set.p = 1` or `[set]`.
fn edit_table(table: &mut dyn TableLike, before: &[String], after: &[String]) {
    fn values<'a>(arguments: &'a [String], name: &str) -> Vec<&'a str> {
        let pairs = arguments.iter().filter_map(|argument| argument.split_once('='));
        pairs.filter(|pair| pair.0 == name).map(|pair| pair.1).collect()
    }
    for (name, _) in before.iter().chain(after).filter_map(|argument| argument.split_once('=')) {
        let value = match values(after, name) {
            new if new == values(before, name) => continue,
            new if new.is_empty() => {
                table.remove(name);
                continue;
            }
            new if new.len() > 1 => Array::from_iter(new).into(),
            new => {
                let number = new[0].parse().ok();
                number
                    .filter(|it: &Value| it.is_integer() || it.is_float())
                    .unwrap_or(new[0].into())
            }
        };
        replace(table.entry(name).or_insert(Item::None), value);
    }
}

/// An element of an array, with the comments on the lines above it and the one beside it.
#[derive(Default)]
struct Element {
    above: String,
    text: String,
    beside: String,
    argument: String,
}

/// An array with a line for each argument. Those that `old` has keep their spelling and comments.
fn array_text(
    old: Option<&Array>,
    flag: &str,
    arguments: &[String],
    normalise: Normalise,
) -> String {
    let (opening, mut elements, closing) = old.map(elements).unwrap_or_default();
    for element in elements.iter_mut().filter(|it| !arguments.contains(&it.argument)) {
        element.argument = normalise(flag, &element.argument).unwrap_or_default();
    }
    let name = |argument: &str| argument.split('=').next().map(str::to_owned);
    let mut lines = Vec::new();
    for argument in arguments {
        let same = elements.iter().position(|it| it.argument == *argument);
        let is_predecessor = |it: &Element| {
            name(&it.argument) == name(argument) && !arguments.contains(&it.argument)
        };
        let found = same.or_else(|| elements.iter().position(is_predecessor));
        let Element { above, text, beside, .. } =
            found.map(|index| elements.remove(index)).unwrap_or_default();
        let text = if same.is_some() { text } else { quoted(argument) };
        lines.push(format!("{above}  {text},{beside}\n"));
    }
    let array = format!("[{opening}\n{}{closing}]", lines.concat());
    match arguments {
        [only] if comments(&array).is_empty() => format!("[{}]", quoted(only)),
        _ => array,
    }
}

/// The comment beside the opening bracket, the elements, and the comments below the last.
fn elements(array: &Array) -> (String, Vec<Element>, String) {
    let raw = |text: Option<&RawString>| text.and_then(RawString::as_str).unwrap_or("").to_owned();
    // The gap between two elements ends the line of the first, and then has whole lines.
    let split = |gap: &str| {
        let (beside, rest) = gap.split_once('\n').unwrap_or_default();
        let lines = rest.rfind('\n').map_or("", |end| &rest[..=end]);
        (beside.trim_end().to_owned(), lines.to_owned())
    };
    let (mut opening, mut elements) = (String::new(), Vec::<Element>::new());
    let mut gap = String::new();
    for value in array {
        let (beside, above) = split(&(gap + &raw(value.decor().prefix())));
        *elements.last_mut().map_or(&mut opening, |last| &mut last.beside) = beside;
        elements.push(Element {
            above,
            text: value.clone().decorated("", "").to_string(),
            beside: String::new(),
            argument: value.as_str().unwrap_or_default().into(),
        });
        gap = raw(value.decor().suffix());
    }
    let (beside, closing) = split(&(gap + &raw(Some(array.trailing()))));
    *elements.last_mut().map_or(&mut opening, |last| &mut last.beside) = beside;
    (opening, elements, closing)
}

fn comments(text: &str) -> Vec<&str> {
    let tokens = toml_parser::Source::new(text).lex().filter(|it| it.kind() == TokenKind::Comment);
    tokens.map(|token| text[token.span().start()..token.span().end()].trim_end()).collect()
}

/// The comments of entries that have been removed move to the end.
fn with_comments_of(old: &str, new: String) -> String {
    let kept = comments(&new);
    let orphans = comments(old).into_iter().filter(|comment| !kept.contains(comment));
    let orphans: String = orphans.map(|comment| format!("{comment}\n")).collect();
    format!("{}\n{orphans}", new.trim_end())
}
