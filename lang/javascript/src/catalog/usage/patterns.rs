//! JavaScript's regular expressions in the `regex` crate's syntax.

use ecg_lang::catalog::patterns;

/// Rewrites what only this language has, and leaves the rest to the shared translation.
pub fn translate(source: &str, flags: &str) -> Option<String> {
    let (mut out, mut rest, mut in_class) = (String::new(), source, false);
    let has_properties = flags.contains(['u', 'v']);
    while let Some(letter) = rest.chars().next() {
        let until = |end: char| rest.find(end).map(|at| at + 1);
        let (taken, written) = match (letter, rest[letter.len_utf8()..].chars().next()) {
            ('\\', Some('u')) if rest.starts_with(r"\u{") => {
                let end = until('}')?;
                (end, format!(r"\U{:0>8}", &rest[3..end - 1]))
            }
            ('\\', Some('k')) if rest.starts_with(r"\k<") => (until('>')?, "(?:)".to_owned()),
            ('\\', Some('c')) => (3, format!(r"\x{:02x}", rest.as_bytes().get(2).filter(|it| it.is_ascii())? % 32)),
            ('\\', Some('p' | 'P')) if has_properties => (2, rest[..2].to_owned()),
            // These are ASCII here, and Unicode in the crate.
            ('\\', Some('d')) => (2, if in_class { "0-9" } else { "[0-9]" }.to_owned()),
            ('\\', Some('w')) => (2, if in_class { "_A-Za-z0-9" } else { "[_A-Za-z0-9]" }.to_owned()),
            ('\\', Some(plain)) if plain.is_ascii_alphabetic() && !"bBDsSWfnrtvxu".contains(plain) => (2, plain.into()),
            ('\\', Some(other)) => (1 + other.len_utf8(), format!("\\{other}")),
            ('[', _) if in_class => (1, r"\[".to_owned()),
            ('[', _) if rest.starts_with("[^]") => (3, r"[\s\S]".to_owned()),
            ('[', Some(']')) => return None,
            ('(', Some('?')) if !in_class && rest[2..].starts_with('<') && !rest[3..].starts_with(['=', '!']) => {
                (until('>')?, "(".to_owned())
            }
            _ => {
                in_class = letter == '[' || in_class && letter != ']';
                (letter.len_utf8(), letter.into())
            }
        };
        out += &written;
        rest = &rest[taken..];
    }
    let flags = flags.chars().filter(|flag| "ims".contains(*flag)).map(|flag| flag.to_ascii_uppercase().to_string());
    patterns::translate(&out, flags.fold(0, |all, flag| all | patterns::flag(&flag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_this_language_has_is_rewritten() {
        let table = [
            (r"^(?<year>\d{4})\/\k<year>$", "gi", "(?i)^([0-9]{4})/(?:)$"),
            (r"[^]\u{41}\cJ\A", "u", "[\\s\\S]A\nA"),
            (r"[\w-.[]\p{Lu}", "u", r"[_A-Za-z0-9\-\.\[]\p{Lu}"),
            (r"(?<!a)b{", "", r"(?:)b\{"),
        ];
        for (source, flags, expected) in table {
            assert_eq!(translate(source, flags).as_deref(), Some(expected), "{source}");
        }
        assert_eq!(translate("[]", ""), None);
    }
}
