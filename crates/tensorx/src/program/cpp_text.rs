//! Picks pieces out of the C++ source in a compiled package.

pub(super) fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// The items of a C++ list, which may have commas inside their brackets.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    split_outside_brackets(list, ',')
}

pub(super) fn split_outside_brackets(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    let is_separator = move |c| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        c == separator && depth == 0
    };
    let items = list.split(is_separator).map(str::trim);
    items.filter(|item| !item.is_empty())
}

/// What `text` has before the bracket that closes one opened just before it.
pub(super) fn until_closed(text: &str) -> &str {
    let mut depth = 1;
    let is_end = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    text.split(is_end).next().unwrap_or_default()
}

pub(super) fn last_word(text: &str) -> &str {
    let mut words = text.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

/// The string that the C++ in `source` assigns to `variable`: one with escapes, or raw ones in a row.
pub(super) fn string_in(source: &str, variable: &str) -> Option<String> {
    let mut rest = source.split_once(&format!("{variable} ="))?.1.trim_start();
    if rest.starts_with('"') {
        return serde_json::Deserializer::from_str(rest)
            .into_iter()
            .next()?
            .ok();
    }
    let mut text = String::new();
    while let Some((piece, after)) = rest
        .strip_prefix("R\"(")
        .and_then(|it| it.split_once(")\""))
    {
        text += piece;
        rest = after.trim_start();
    }
    Some(text)
}
