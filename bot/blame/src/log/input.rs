//! Turns a file's bytes into text, and tells a log from the other things that people have.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::text::starts_with_any;

/// How many bytes are looked at to tell what the input is.
const HEAD: u64 = 8 << 10;
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";

/// Each format's mark, the mark's offset, and what to tell whoever gave such a file.
#[rustfmt::skip]
const OTHER_FORMATS: &[(&[u8], usize, &str)] = &[
    (ZIP, 0, "it is a zip archive; unpack it and give the log"),
    (b"\xfd7zXZ\0", 0, "it is compressed with xz; unpack it with `xz -d`"),
    (b"\x28\xb5\x2f\xfd", 0, "it is compressed with zstd; unpack it with `zstd -d`"),
    (b"1AY&SY", 4, "it is compressed with bzip2; unpack it with `bzip2 -d`"),
    (b"\x04\x22\x4d\x18", 0, "it is compressed with lz4; unpack it with `lz4 -d`"),
    (b"7z\xbc\xaf", 0, "it is a 7z archive; unpack it and give the log"),
    (b"Rar!\x1a", 0, "it is a rar archive; unpack it and give the log"),
    (b"ustar\0", 257, "it is a tar archive; unpack it and give the log"),
    (b"ustar  \0", 257, "it is a tar archive; unpack it and give the log"),
    (b"%PDF-", 0, "it is a PDF document; give the log as plain text"),
    (b"{\\rtf", 0, "it is an RTF document; give the log as plain text"),
    (b"\x89PNG", 0, "it is an image; give the log as plain text"),
    (b"\xff\xd8\xff", 0, "it is an image; give the log as plain text"),
];

/// The input without its gzip, in UTF-8 if a byte order mark named another encoding.
pub struct Input<'a> {
    head: io::Cursor<Vec<u8>>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Input<'a> {
    pub fn open(bytes: impl Read + 'a) -> io::Result<Self> {
        let mut input = Self::peek(Box::new(bytes))?;
        if input.head().starts_with(GZIP) {
            input = Self::peek(Box::new(Gunzip(MultiGzDecoder::new(input))))?;
        }
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        Self::peek(Box::new(text))
    }

    fn peek(mut rest: Box<dyn Read + 'a>) -> io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head)?;
        let head = io::Cursor::new(head);
        Ok(Self { head, rest })
    }

    fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub fn is_zip(&self) -> bool {
        self.head().starts_with(ZIP)
    }

    /// What the input is, if its first bytes show that it is not a log.
    pub fn other_format(&self) -> Option<&'static str> {
        let head = self.head();
        let marked = OTHER_FORMATS
            .iter()
            .find(|(mark, at, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
        let page = is_web_page(head)
            .then_some("it is a saved web page; give the raw log, or the address of the build");
        marked.map(|(_, _, cause)| *cause).or(page)
    }

    /// Why finding no failure in this input would prove nothing.
    pub fn objection(&self) -> Option<&'static str> {
        let head = self.head();
        let is_control = |byte: &&u8| matches!(byte, 0..=6 | 14..=26 | 28..=31);
        let is_binary = head.iter().filter(is_control).count() * 25 > head.len();
        let binary = "it is not text in UTF-8, or in UTF-16 with a byte order mark";
        self.other_format().or(is_binary.then_some(binary))
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 => self.rest.read(buffer),
            count => Ok(count),
        }
    }
}

fn is_web_page(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    let text = text.trim_start();
    let is_page = ["<!doctype html", "<html", "<body", "<pre"]
        .iter()
        .any(|tag| text.contains(tag));
    is_page
        && starts_with_any(
            text,
            &["<!", "<?xml", "<h", "<body", "<pre", "<div", "<meta"],
        )
        || text.starts_with("from: <saved by ")
}

/// A gzip stream whose errors say that they are the stream's.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot unzip the log: {error}")))
    }
}
