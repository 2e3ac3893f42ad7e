//! Breaking long lines where Prettier would.

pub const WIDTH: usize = 80;

enum Piece {
    Text(String),
    /// What stands between two brackets, split at its commas.
    Group {
        ends: [char; 2],
        items: Vec<Vec<Piece>>,
        flat: String,
    },
}

/// Each line stands alone. One that opens or closes a block is left as it is.
pub fn wrap(code: &str) -> String {
    code.lines().map(|line| wrapped(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn wrapped(line: &str) -> Option<String> {
    let code = line.trim_start();
    if width(line) <= WIDTH || code.starts_with(['/', '*']) {
        return None;
    }
    let [pieces] = items(&mut code.chars(), None)?.try_into().ok()?;
    let indent = line.len() - code.len();
    let mut out = " ".repeat(indent);
    print(&pieces, indent, 0, &mut out);
    Some(out)
}

/// Nothing if the brackets do not match, or if a regular expression or a template may hide some.
fn items(letters: &mut std::str::Chars, end: Option<char>) -> Option<Vec<Vec<Piece>>> {
    let (mut all, mut pieces, mut text) = (Vec::new(), Vec::new(), String::new());
    loop {
        let letter = letters.next();
        if letter == end || letter == Some(',') && end.is_some() {
            pieces.push(Piece::Text(std::mem::take(&mut text)));
            all.push(std::mem::take(&mut pieces));
            if letter == end {
                return Some(all);
            }
            continue;
        }
        match letter? {
            quote @ ('"' | '\'') => {
                text.push(quote);
                loop {
                    let letter = letters.next()?;
                    text.push(letter);
                    text.extend(if letter == '\\' { letters.next() } else { None });
                    if letter == quote {
                        break;
                    }
                }
            }
            open @ ('(' | '[' | '{') => {
                let close = [')', ']', '}']["([{".find(open)?];
                let before = letters.as_str();
                let items = items(letters, Some(close))?;
                let flat = format!("{open}{}", &before[..before.len() - letters.as_str().len()]);
                let follows_value = text.ends_with(|it: char| it.is_alphanumeric() || "_$".contains(it))
                    || text.is_empty() && !pieces.is_empty();
                let is_list = match open {
                    '(' => follows_value && !letters.as_str().starts_with(" =>"),
                    '[' => !follows_value && !letters.as_str().starts_with(':'),
                    _ => !text.ends_with("=> ") && !text.ends_with(") ") && !text.contains("class "),
                };
                if is_list && items.iter().all(|item| !flatten(item).trim().is_empty()) {
                    pieces.push(Piece::Text(std::mem::take(&mut text)));
                    pieces.push(Piece::Group { ends: [open, close], items, flat });
                } else {
                    text += &flat;
                    // So that a call of it is still seen as one.
                    pieces.push(Piece::Text(std::mem::take(&mut text)));
                }
            }
            ')' | ']' | '}' | '/' | '`' => return None,
            letter => text.push(letter),
        }
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

fn flatten(pieces: &[Piece]) -> String {
    pieces.iter().map(|(Piece::Text(text) | Piece::Group { flat: text, .. })| text.as_str()).collect()
}

/// How much must follow on this line, up to the next place where it can break.
fn until_break(pieces: &[Piece], tail: usize) -> usize {
    match pieces.iter().position(|piece| matches!(piece, Piece::Group { .. })) {
        Some(at) => width(&flatten(&pieces[..at])) + 2,
        None => width(&flatten(pieces)) + tail,
    }
}

fn print(pieces: &[Piece], indent: usize, tail: usize, out: &mut String) {
    let column = |out: &str| width(out.rsplit('\n').next().unwrap_or_default());
    for (at, piece) in pieces.iter().enumerate() {
        let (ends, items, flat) = match piece {
            Piece::Text(text) => {
                *out += if at == 0 { text.trim_start() } else { text };
                continue;
            }
            Piece::Group { ends, items, flat } => (ends, items, flat),
        };
        if column(out) + width(flat) + until_break(&pieces[at + 1..], tail) <= WIDTH {
            *out += flat;
            continue;
        }
        out.push(ends[0]);
        let Some((last, others)) = items.split_last() else { continue };
        let head: String = others.iter().map(|item| format!("{}, ", flatten(item).trim())).collect();
        let is_literal = matches!(&last[..], [Piece::Text(a), Piece::Group { .. }, Piece::Text(b)] if a.trim().is_empty() && b.is_empty());
        if ends[0] == '(' && is_literal && column(out) + width(&head) < WIDTH {
            *out += &head;
            print(last, indent, WIDTH, out);
        } else {
            let fills = ends[0] == '[' && items.iter().all(|item| flatten(item).trim().parse::<f64>().is_ok());
            for (place, item) in items.iter().enumerate() {
                if fills && place > 0 && column(out) + width(flatten(item).trim()) + 2 <= WIDTH {
                    out.push(' ');
                } else {
                    *out += &format!("\n{}", " ".repeat(indent + 2));
                }
                print(item, indent + 2, 1, out);
                out.truncate(out.trim_end().len());
                out.push(',');
            }
            *out += &format!("\n{}", " ".repeat(indent));
        }
        out.push(ends[1]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lists_are_broken() {
        let long = format!("\"{}, (\"", "a".repeat(56));
        assert_eq!(
            super::wrap(&format!("  expect(f(1)).toEqual({{ a: {long}, b: [1, , 2] }});")),
            format!("  expect(f(1)).toEqual({{\n    a: {long},\n    b: [1, , 2],\n  }});\n")
        );
        let kept = format!("(await a[{long}]).somethingRatherLong;\n");
        assert_eq!(super::wrap(&kept), kept);
    }
}
