//! Where a schedule file breaks its lines: down to the steps, and never inside one.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// The brackets of the file, its schedules, one schedule, and its steps.
const BROKEN: &[u8] = b"{[{[";

pub(super) fn to_string(document: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, Indenter::default());
    document.serialize(&mut serializer).expect("every stored type has a JSON form");
    bytes.push(b'\n');
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

#[derive(Default)]
struct Indenter {
    open: Vec<u8>,
    is_empty: bool,
}

impl Indenter {
    fn begin(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> io::Result<()> {
        self.open.push(bracket);
        self.is_empty = true;
        out.write_all(&[bracket])
    }

    fn item(&mut self, out: &mut (impl Write + ?Sized), first: bool) -> io::Result<()> {
        self.is_empty = false;
        let comma = if first { "" } else { "," };
        if BROKEN.starts_with(&self.open) {
            write!(out, "{comma}\n{:1$}", "", 2 * self.open.len())
        } else {
            write!(out, "{comma}{:1$}", "", comma.len())
        }
    }

    fn end(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) && BROKEN.starts_with(&self.open) {
            write!(out, "\n{:1$}", "", 2 * (self.open.len() - 1))?;
        }
        self.open.pop();
        out.write_all(&[bracket])
    }
}

impl Formatter for Indenter {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.begin(out, b'[')
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.end(out, b']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.begin(out, b'{')
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.end(out, b'}')
    }
}
