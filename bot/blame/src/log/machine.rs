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
            "out of disk space",
            "enough free space",
            "structure needs cleaning",
            "transport endpoint is not connected",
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
            "java heap space",
            "gc overhead limit",
            "insufficient memory",
            "unable to create native thread",
            "failed to allocate",
            "cannot fork",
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
            "signal: killed",
            "signal: 9",
            "sigkill",
            "oomkilled",
            "exit status 137",
            "exit status: 137",
            "exited with code 137",
            "daemon disappeared",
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
            "incompatible version of rustc",
            "invalid metadata files",
            "index file corrupt",
            "still dirty after",
            ") is corrupt",
            "zip end header not found",
            "error in opening zip file",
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
            "could not get lock",
            "waiting to lock",
            "index.lock",
            "could not lock config file",
            "cannot lock ref",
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
            "requested url returned error",
            "could not read from remote repository",
            "could not transfer artifact",
            "could not get ''",
            "could not head ''",
            "failed to fetch http",
            "temporary failure resolving",
            "name or service not known",
            "no route to host",
            "host is down",
            "unexpected disconnect",
            "no such host",
            "i/o timeout",
            "handshake timeout",
            "gateway timeout",
            "gateway time-out",
            "too many requests",
            "toomanyrequests",
            "rate limit exceeded",
            "max retries exceeded",
            "econnreset",
            "econnrefused",
            "etimedout",
            "enotfound ",
            "eai_again",
            "socket hang up",
            "operation timed out",
            "connect timed out",
            "certificate verify failed",
            "code = unavailable",
            "client.timeout exceeded",
            "channel '' is disconnected",
            "closedchannelexception",
            "not our ref",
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
            "exec format error",
            "not found (required by",
            "library not loaded",
            "cannot execute binary file",
            "] error 127",
            "is not recognized as an internal",
            "c compiler cannot create executables",
            "cannot compile programs",
            "unknown compiler(s)",
            "linker '' not found",
            "target may not be installed",
            "cannot connect to the docker daemon",
        ],
    ),
];

/// The error codes of MSVC and rustc that show each trouble, in whatever language they are printed.
#[rustfmt::skip]
const CODES: &[(Trouble, &[&str])] = &[
    (Trouble::Disk, &["C1085", "C1088", "LNK1106", "LNK1180"]),
    (Trouble::Memory, &["C1002", "C1060", "C1076", "C3859", "LNK1102"]),
    (Trouble::Stale, &[
        "C1047", "C1051", "C1852", "C1853", "C2859", "LNK1103", "LNK1107", "LNK1136", "LNK1285",
        "E0460", "E0514", "E0786",
    ]),
    (Trouble::Locked, &["C1033", "C1041", "C1090", "C2471", "LNK1168", "LNK1201", "LNK1318"]),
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
        let code = message.split(':').next().unwrap_or("");
        let coded = CODES.iter().find(|(_, codes)| codes.contains(&code));
        found.or(coded).map(|&(trouble, _)| trouble)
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
