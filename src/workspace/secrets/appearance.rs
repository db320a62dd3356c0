//! Tells a generated value from one that is made of words.

/// Whether it would hardly occur in ordinary text.
pub fn is_distinctive(value: &str) -> bool {
    let is_wordy = value.chars().all(|c| c.is_ascii_alphabetic() || "_-. ".contains(c));
    value.len() >= 16 || value.len() >= 8 && !is_wordy && !value.chars().all(|c| c.is_ascii_digit())
}

/// Whether it looks like a token, whatever its name. Hashes and UUIDs do not, since their letters are all in one case.
pub fn is_random(value: &str) -> bool {
    value.len() >= 20
        && value.trim_end_matches('=').chars().all(is_token_character)
        && [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase]
            .iter()
            .all(|is_of_kind| value.as_bytes().iter().any(is_of_kind))
        && is_jumbled(value)
}

/// A wider test, for a value that there is already a reason to suspect. Hashes pass it; paths and names do not.
pub fn is_generated(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let has_symbol = value.trim_start_matches('#').contains(['!', '#', '%', '&', '*', '^', '?', '$']);
    let is_password = value.len() >= 8 && has_symbol && has_digit && !value.contains(' ');
    let is_lowercase = |word: &str| word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_recovery_phrase = value.split(' ').count() >= 12 && value.split(' ').all(is_lowercase);
    let mut pieces = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_password || is_recovery_phrase || is_uuid(value) || pieces.any(is_no_word)
}

fn is_no_word(piece: &str) -> bool {
    let numbers = piece.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty()).count();
    let has_letter = piece.contains(|c: char| c.is_ascii_alphabetic());
    let mut consonants = piece.split(|c: char| c.is_ascii_digit() || "aeiouyAEIOUY".contains(c));
    piece.len() >= 8
        && has_letter
        && (piece.len() >= 16 && is_hex(piece)
            || numbers >= 3
            || (numbers > 0 || piece.len() >= 16) && is_jumbled(piece)
            || consonants.any(|run| run.len() >= 8))
}

/// Whether the text often switches between digits, capitals and small letters, which a name made of words does not.
fn is_jumbled(text: &str) -> bool {
    let kind = |c: char| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let kinds = Vec::from_iter(text.chars().filter(char::is_ascii_alphanumeric).map(kind));
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    changes * 5 >= kinds.len() * 2
}

/// A word with a number, such as `summer2024`: a weak password, or the name of something.
pub fn is_numbered_word(value: &str) -> bool {
    is_distinctive(value)
        && value.chars().all(|c| c.is_ascii_alphanumeric())
        && value.ends_with(|c: char| c.is_ascii_digit())
        && value.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// Whether the value is only a path, a URL or an ARN.
pub fn is_location(value: &str) -> bool {
    let is_wordy_path = value.matches('/').count() >= 2 && value.chars().all(is_token_character);
    value.starts_with(['/', '~']) && !is_random(value) && (value.contains(['.', '-']) || !is_generated(value))
        || ["./", "../", "arn:"].iter().any(|start| value.starts_with(start))
        || value.contains("://")
        || is_wordy_path && !is_generated(value)
}

pub fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && value.split('-').all(is_hex)
}

pub fn is_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_token_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/_.~-".contains(c)
}
