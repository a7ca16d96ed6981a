//! Knows the messages that blame the machine, whichever tool passes them on.

use super::text::{contains_any, ends_with_any, split_quotes, starts_with_any};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Disk,
    Memory,
    Killed,
    /// The build directory holds something old or damaged.
    Stale,
    Locked,
    Network,
    Toolchain,
}

/// The phrases that show each trouble, in lower case. `''` stands for anything in quotes.
const PHRASES: &[(Trouble, &[&str])] = &[
    (
        Trouble::Disk,
        &[
            "no space left on device",
            "disk quota exceeded",
            "not enough space on the disk",
            "insufficient disk space",
            "disk full",
            "disk is full",
            "read-only file system",
            "input/output error",
            "stale file handle",
            "stale nfs file handle",
            "io failure on output stream",
            "cannot write compiler generated file",
            "cannot open compiler generated file",
            "cannot open compiler intermediate file",
            "too many open files",
            "errno=28",
            "enospc",
            "unable to make temporary file",
            "cannot create temporary file",
        ],
    ),
    (
        Trouble::Memory,
        &[
            "out of memory",
            "memory exhausted",
            "cannot allocate memory",
            "out of heap space",
            "std::bad_alloc",
            "failed to create virtual memory",
            "paging file is too small",
            "internal heap limit",
            "resource temporarily unavailable",
            "memoryerror",
            "insufficient system resources",
            "not enough memory",
        ],
    ),
    (
        Trouble::Killed,
        &[
            "killed signal terminated",
            "terminated signal terminated",
            "signal 9",
            "signal 15",
            "command: killed",
            "command: terminated",
            "error: killed",
            "killed (program",
            "] killed",
            "] terminated",
            "] error 137",
            "] interrupt",
            "(killed)",
            "[code=137]",
            "subprocess killed",
            "interrupted by user",
            "exit code 137",
            "returned 137 exit status",
            "(exit 137)",
            "server terminated abruptly",
        ],
    ),
    (
        Trouble::Stale,
        &[
            "since the precompiled header",
            "since the module file",
            "since the ast file",
            "is out of date and needs to be rebuilt",
            "pch file built from a different",
            "pch file uses a",
            "malformed or corrupted",
            "not a valid precompiled",
            "precompiled header file is from a",
            "pch files were found, but they were invalid",
            "in pch file but is currently",
            "in precompiled file",
            "module file '' not found",
            "when this precompiled header was created",
            "built from a different branch",
            "module file '' cannot be loaded due to a configuration mismatch",
            "module '' is defined in both",
            "file too short",
            "file truncated",
            "file is too small",
            "file not recognized",
            "unknown file type",
            "file format not recognized",
            "attempt to map",
            "bad section name offset",
            ": file is empty",
            "malformed archive",
            "truncated or malformed",
            "invalid or corrupt file",
            "debugging information corrupt",
            "not recognized as a valid object",
            "section header table goes past the end",
            "does not match the generator used previously",
            "used to generate cache",
            "cmakecache.txt directory",
            "has invalid checksum",
            "another git process",
            "created by a different version of",
            "created with an older compiler",
            "(producer: '' reader: '')",
            "generated with lto version",
            "archive has no index",
            "invalid bitcode signature",
            "file too small to contain",
            "opening dependency file",
        ],
    ),
    (
        Trouble::Locked,
        &[
            "permission denied",
            "access is denied",
            "being used by another process",
            "text file busy",
            "device or resource busy",
            "operation not permitted",
            "cannot open program database",
            "user-mapped section open",
            "unable to rename temporary",
            "unable to open output file",
            "lnk1168",
            "lnk1201",
            "lnk1318",
            "pdb api call failed",
            "acquire lock file",
            "cannot open file for write",
            "could not open file for write",
            "failed to write the updated manifest",
        ],
    ),
    (
        Trouble::Network,
        &[
            "could not resolve host",
            "couldn't resolve host",
            "temporary failure in name resolution",
            "connection timed out",
            "connection reset",
            "connection refused",
            "failed to connect",
            "couldn't connect to server",
            "network is unreachable",
            "rpc failed",
            "early eof",
            "remote end hung up",
            "failed to clone repository",
            "each download failed",
            "error downloading",
            "downloading '' failed",
            "download failed",
            "timeout was reached",
            "ssl connect error",
            "unable to access ''",
            "service unavailable",
            "bad gateway",
            "unknownhostexception",
            "failed to download",
            "read timed out",
            "download hash mismatch",
            "failed to checkout tag",
            "failed to fetch blobs",
            "remote cache",
            "remote execution",
        ],
    ),
    (
        Trouble::Toolchain,
        &[
            "is not able to compile a simple test program",
            "no cmake_c_compiler could be found",
            "no cmake_cxx_compiler could be found",
            "is not a full path to an existing compiler",
            "is not a full path and was not found in the path",
            "unable to find a build program",
            "error while loading shared libraries",
            "ccache: ",
            "distcc[",
            "cannot execute ''",
            "error trying to exec",
            "invalid linker name",
            "check out a license",
            "license checkout",
            "posix_spawn failed",
            "command: executable '' doesn't exist",
            "command: no such file or directory",
        ],
    ),
];

impl Trouble {
    /// The way in which the machine failed, if `message` says that it did.
    pub fn of(message: &str) -> Option<Self> {
        // The sources choose the words of these, and any that are quoted.
        if starts_with_any(
            message,
            &["static assert", "static_assert", "#error", "C2338", "C1189"],
        ) || contains_any(message, &[" [-W", " symbol: "])
        {
            return None;
        }
        let (mut words, names) = split_quotes(message);
        // Some tools quote the system's reason, and the C++ runtime an exception's type.
        if let Some(last) = names.last()
            && (words.ends_with(": ''") && last.contains(' ') || words.contains("instance of ''"))
        {
            words.push_str(last);
        }
        words.make_ascii_lowercase();
        // link.exe says the same of an output that is in use and of a library that is missing.
        let is_output =
            |name: &&str| ends_with_any(name, &[".exe", ".dll", ".pdb", ".ilk", ".pyd"]);
        if words.contains("lnk1104") && names.iter().any(is_output) {
            return Some(Self::Locked);
        }
        // gcc's driver says this of the linker itself.
        if words == "cannot find ''" && names == ["ld"] {
            return Some(Self::Toolchain);
        }
        let found = PHRASES
            .iter()
            .find(|(_, phrases)| contains_any(&words, phrases));
        found.map(|&(trouble, _)| trouble)
    }

    /// Whether it leaves tools reading half-written or outdated files, so that they blame sound
    /// sources.
    pub fn misleads_tools(self) -> bool {
        matches!(self, Self::Disk | Self::Memory | Self::Killed | Self::Stale)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Disk => "disk",
            Self::Memory => "memory",
            Self::Killed => "killed",
            Self::Stale => "stale",
            Self::Locked => "locked",
            Self::Network => "network",
            Self::Toolchain => "toolchain",
        }
    }
}
