//! Works out which commands a shell line runs, as far as that is possible without running it.

use std::borrow::Cow;

use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use crate::fs::case::fold;

/// Words that make a line more than a list of commands.
const KEYWORDS: [&str; 21] = [
    "!", "{", "}", "[[", "]]", "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done",
    "case", "esac", "function", "coproc", "time",
];
/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 14] = [
    "builtin", "busybox", "command", "doas", "env", "exec", "find", "nice", "nohup", "setsid", "stdbuf", "sudo",
    "timeout", "xargs",
];
/// Commands that run text, or change what later commands mean.
const INDIRECT: [&str; 6] = ["eval", "alias", "trap", "source", ".", "hash"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
/// The openers of nested expansions. The brush parser recurses on them, so a line with too many is not parsed.
const NESTING: [&str; 3] = ["$(", "${", "$["];

/// Whether a line runs a given command. `Maybe` means that it cannot be told without running the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

/// A word without its quotes, or `None` if the shell would expand it.
pub type Word = Option<String>;

pub struct Line {
    /// The commands found in the line, each as a list of words.
    parts: Vec<Vec<Word>>,
    /// Whether the line is nothing but those commands, joined by `&&`, `||`, `;`, `|` or newlines.
    plain: bool,
}

impl Line {
    pub fn read(text: &str) -> Self {
        // Stop at a here-document: its body holds no commands, and brush does not always find its end.
        let (text, plain) = text.split_once("<<").map_or((text, true), |(before, _)| (before, false));
        let shallow = NESTING.iter().map(|opener| text.matches(opener).count()).sum::<usize>() <= 32;
        let options = ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() };
        let tokens = shallow.then(|| brush_parser::uncached_tokenize_str(text, &options.tokenizer_options()).ok());
        let Some(tokens) = tokens.flatten() else { return Self { parts: Vec::new(), plain: false } };

        let mut line = Self { parts: Vec::new(), plain };
        let mut part = Vec::new();
        let mut tokens = tokens.iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                    let target = tokens.next_if(|next| matches!(next, Token::Word(..))).map(Token::to_str);
                    let harmless = matches!((&**operator, target), (">&", Some("1" | "2")) | (">", Some("/dev/null")));
                    line.plain &= harmless;
                }
                Token::Operator(operator, _) => {
                    line.plain &= matches!(&**operator, "&&" | "||" | ";" | "|" | "\n");
                    line.push(std::mem::take(&mut part));
                }
                Token::Word(..) if tokens.peek().is_some_and(|next| is_descriptor(token, next)) => {}
                Token::Word(raw, _) if part.is_empty() && (KEYWORDS.contains(&&**raw) || is_assignment(raw)) => {
                    line.plain = false;
                }
                Token::Word(raw, _) => part.push(line.word(raw, &options)),
            }
        }
        line.push(part);
        line
    }

    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn parts(&self) -> &[Vec<Word>] {
        &self.parts
    }

    pub fn has_part(&self, prefix: &[String]) -> bool {
        self.parts.iter().any(|part| starts_with(part, prefix))
    }

    /// Whether the line surely runs nothing but commands that start with one of `prefixes`.
    pub fn is_covered_by<'a>(&self, prefixes: impl Iterator<Item = &'a [String]> + Clone) -> bool {
        let covered = |part: &Vec<Word>| prefixes.clone().any(|prefix| starts_with(part, prefix));
        self.plain && !self.parts.is_empty() && self.parts.iter().all(covered)
    }

    /// Whether the line runs a command that starts with `prefix`, even by a full path or through a wrapper like `env`.
    pub fn runs(&self, prefix: &[String]) -> Match {
        let commands = self.parts.iter().flat_map(|part| {
            let starts = if is_wrapper(part) { part.len() } else { 1 };
            (0..starts).filter_map(|start| part.get(start..))
        });
        let unseen = if self.plain { Match::No } else { Match::Maybe };
        commands.map(|command| resembles(command, prefix)).fold(unseen, Match::max)
    }

    fn push(&mut self, part: Vec<Word>) {
        if !part.is_empty() {
            self.parts.push(part);
        }
    }

    fn word(&mut self, raw: &str, options: &ParserOptions) -> Word {
        let nested = NESTING.iter().any(|opener| raw.contains(opener));
        let pieces = if nested { None } else { word::parse(raw, options).ok() };
        self.plain &= pieces.is_some();
        self.unquote(&pieces?, false)
    }

    fn unquote(&mut self, pieces: &[WordPieceWithSource], quoted: bool) -> Word {
        let texts = pieces.iter().map(|piece| match &piece.piece {
            WordPiece::Text(text) if !quoted && text.contains(['*', '?', '[', '{']) => None,
            WordPiece::TildeExpansion(_) => None,
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => Some(text.clone()),
            WordPiece::EscapeSequence(escape) => Some(escape.chars().skip(1).collect()),
            WordPiece::DoubleQuotedSequence(inner) => self.unquote(inner, true),
            _ => {
                self.plain = false;
                None
            }
        });
        // Collect into a `Vec` first so that every piece is visited: one after a `None` may still clear `plain`.
        texts.collect::<Vec<Word>>().into_iter().collect()
    }
}

fn is_wrapper(command: &[Word]) -> bool {
    program(command).is_some_and(|name| WRAPPERS.contains(&&*name))
}

fn program(command: &[Word]) -> Option<Cow<'_, str>> {
    command.first()?.as_deref().map(file_name)
}

/// The last part of a program's path, case-folded because `GIT` runs git on macOS.
fn file_name(path: &str) -> Cow<'_, str> {
    fold(path.rsplit('/').next().unwrap_or(path))
}

fn starts_with(command: &[Word], prefix: &[String]) -> bool {
    command.len() >= prefix.len() && command.iter().zip(prefix).all(|(word, wanted)| word.as_ref() == Some(wanted))
}

fn resembles(command: &[Word], prefix: &[String]) -> Match {
    let (Some(name), Some((_, arguments)), Some((wanted, wanted_arguments))) =
        (program(command), command.split_first(), prefix.split_first())
    else {
        return Match::Maybe;
    };
    if name != file_name(wanted) {
        let runs_a_file = || arguments.first().is_some_and(|first| first.as_ref().is_some_and(|a| !a.starts_with('-')));
        let hides = INDIRECT.contains(&&*name) || (SHELLS.contains(&&*name) && !runs_a_file());
        return if hides { Match::Maybe } else { Match::No };
    }
    // `git -C . push` may be `git push`, and so may `git p?sh`.
    let mentioned = |wanted: &String| arguments.iter().any(|word| word.as_ref().is_none_or(|word| word == wanted));
    let other_subcommand = matches!(
        (arguments.first(), wanted_arguments.first()),
        (Some(Some(given)), Some(wanted)) if given != wanted && is_subcommand(given) && is_subcommand(wanted)
    );
    match starts_with(arguments, wanted_arguments) {
        true => Match::Yes,
        false if !other_subcommand && wanted_arguments.iter().all(mentioned) => Match::Maybe,
        false => Match::No,
    }
}

pub fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase()) && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

/// Whether `word` is the file descriptor of a redirection, like the `2` in `2>&1`.
fn is_descriptor(word: &Token, next: &Token) -> bool {
    matches!(word.to_str().as_bytes(), [b'0'..=b'9'])
        && matches!(next, Token::Operator(operator, _) if operator.starts_with(['<', '>']))
        && word.location().end.index == next.location().start.index
}

fn is_assignment(raw: &str) -> bool {
    raw.contains('=') && raw.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}
