//! Files that are not a plain log are read, or refused with the cause.

use std::io::Write;

use flate2::{Compression, write::DeflateEncoder};
use landbot_blame::{Class, diagnose_file};
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::{read, samples::named};

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = ZipArchiveWriter::new(&mut bytes);
    for (name, text) in files {
        let file = archive
            .new_file(*name)
            .compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(text.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

fn refusal(bytes: &[u8]) -> String {
    diagnose_file(bytes).expect_err("a refusal").to_string()
}

#[test]
fn a_runs_zip_gives_the_job_that_broke_and_not_those_that_were_cancelled() {
    let log = named("gcc template");
    let run = zip(&[
        ("0_arm.txt", "##[error]The operation was canceled.\n"),
        ("1_docs.txt", named("job that passed")),
        (
            "docs/2_Probe.txt",
            "probe.c:1:1: error: unknown type name 'wide'\n",
        ),
        ("2_linux.txt", log),
    ]);
    assert_eq!(diagnose_file(&run[..]).unwrap(), read(log));
}

#[test]
fn a_jobs_steps_are_read_in_their_order() {
    let heading = "##[group]Run make\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n";
    let probe = format!("{heading}probe.c:1:1: error: unknown type name 'wide'\n");
    let build = format!("{heading}##[error]Process completed with exit code 1.\n");
    let run = zip(&[
        ("linux/10_Build.txt", &build),
        ("linux/2_Probe.txt", &probe),
    ]);
    assert_eq!(diagnose_file(&run[..]).unwrap().class, Class::Unknown);
}

#[test]
fn a_zip_that_is_cut_or_holds_no_text_is_refused() {
    let run = zip(&[("0_linux.txt", named("lld"))]);
    assert!(refusal(&run[..run.len() / 2]).starts_with("cannot unpack the zip"));
    assert!(refusal(&zip(&[("app", "\0\0\0\x01")])).contains("holds no log"));
}

#[test]
fn what_is_not_a_log_is_refused_by_name_and_is_never_a_success() {
    let tar = [&b"build.log"[..], &[0; 248], b"ustar\x0000"].concat();
    let unmarked_utf16: Vec<_> = "all is well"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let cases: [(&[u8], _); 7] = [
        (b"\xfd7zXZ\0\0\x04", "xz"),
        (b"\x28\xb5\x2f\xfd\x04", "zstd"),
        (b"BZh91AY&SY", "bzip2"),
        (&tar, "tar archive"),
        (
            b"\n<!DOCTYPE html>\n<pre>a.c:1:1: error: &#39;lid&#39; undeclared</pre>",
            "web page",
        ),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0", "not text"),
        (&unmarked_utf16, "byte order mark"),
    ];
    for (bytes, cause) in cases {
        assert!(refusal(bytes).contains(cause), "{cause}");
        assert_eq!(read(bytes).class, Class::Unknown, "{cause}");
    }
}

#[test]
fn binary_output_in_a_log_hides_no_error() {
    let log = format!("{}\n{}", "\0".repeat(500), named("lld"));
    assert_eq!(diagnose_file(log.as_bytes()).unwrap(), read(named("lld")));
}
