"""Builds a Rust solution into a program that is called in JSON, for arguments too large to compile as literals."""

from functools import lru_cache

from reflexion_gym.core.errors import InputError
from reflexion_gym.parsing.rust_source import signature, solution_in
from reflexion_gym.sandbox.languages import Stub, UnusableError, rust, rustc
from reflexion_gym.sandbox.languages.rust_text import forwarding, parameters

# It reads only what `json.dumps` writes with no spaces. In a module, the solution's own names cannot shadow ours.
_DRIVER = r"""
mod __driver {
    use std::fmt::Write;
    type Text<'a> = std::iter::Peekable<std::str::Chars<'a>>;
    trait Json { fn read(text: &mut Text) -> Self; fn write(&self, out: &mut String); }
    macro_rules! plain { ($($kind:ty),*) => { $(impl Json for $kind {
        fn read(text: &mut Text) -> Self {
            let (mut word, mut length) = ([0u8; 20], 0);
            while let Some(c) = text.next_if(|c| *c != ',' && *c != ']') { word[length] = c as u8; length += 1; }
            std::str::from_utf8(&word[..length]).unwrap().parse().unwrap()
        }
        fn write(&self, out: &mut String) { write!(out, "{}", self).unwrap() }
    })* } }
    plain!(i32, i64, bool);
    impl Json for String {
        fn read(text: &mut Text) -> Self {
            let mut value = String::new();
            text.next();
            loop {
                value.push(match text.next().unwrap() {
                    '"' => return value,
                    '\\' => match text.next().unwrap() {
                        'n' => '\n', 't' => '\t', 'r' => '\r', 'b' => '\x08', 'f' => '\x0c',
                        'u' => u8::from_str_radix(&text.take(4).collect::<String>(), 16).unwrap() as char,
                        c => c,
                    },
                    c => c,
                });
            }
        }
        fn write(&self, out: &mut String) {
            out.push('"');
            for c in self.chars() {
                if c < ' ' || c == '"' || c == '\\' { write!(out, "\\u{:04x}", c as u8).unwrap() } else { out.push(c) }
            }
            out.push('"');
        }
    }
    impl<T: Json> Json for Vec<T> {
        fn read(text: &mut Text) -> Self {
            let mut items = Vec::new();
            while text.next() != Some(']') {
                if text.peek() != Some(&']') { items.push(T::read(text)); }
            }
            items
        }
        fn write(&self, out: &mut String) {
            out.push('[');
            for (position, item) in self.iter().enumerate() {
                if position > 0 { out.push(','); }
                item.write(out);
            }
            out.push(']');
        }
    }
    fn argument<T: Json>(text: &mut Text) -> T { text.next(); T::read(text) }
    %(call)s
    pub fn serve() {
        %(hello)s
        for line in std::io::stdin().lines() {
            let line = line.unwrap();
            let (text, mut out) = (&mut line.chars().peekable(), String::new());
            call(%(arguments)s).write(&mut out);
            eprintln!("\n\x01={}", out);
        }
    }
}
fn main() { __driver::serve() }
"""


def build(stub: Stub, reply: str) -> bytes:
    """A program that answers each line, an array of arguments, as `rust.answer` expects."""
    try:
        return rustc.build(_source(stub, solution_in(reply, stub)), optimise=True)
    except UnusableError:
        _check_signature(stub)
        raise


@lru_cache(maxsize=1024)
def _check_signature(stub: Stub) -> None:
    try:
        rustc.build(_source(stub, f"{signature(stub)} loop {{}} }}"))
    except UnusableError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The Rust signature of {stub.entry_point} is unusable ({reason}). Correct it.") from None


def _source(stub: Stub, solution: str) -> str:
    return rust.with_prelude(stub, solution) + _DRIVER % {
        "call": forwarding(stub, "call", f"super::{stub.entry_point}"),
        "hello": rustc.HELLO,
        "arguments": ", ".join("argument(text)" for _ in parameters(stub)),
    }
