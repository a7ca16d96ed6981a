//! Paths as text. A log's paths belong to another machine, so `std::path` does not apply.

/// The components of a path from any system, with `.` and `..` resolved as far as they can be.
pub fn components(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ if is_ellipsis(part) => parts.clear(),
            _ => parts.push(part),
        }
    }
    parts
}

/// Whether a component stands for directories that someone left out.
fn is_ellipsis(part: &str) -> bool {
    part.contains("...") || part.contains('…') || part.starts_with('<') && part.ends_with('>')
}

/// Whether the path starts at a root, and none of it has been left out.
pub fn is_absolute(path: &str) -> bool {
    (path.starts_with(['/', '\\']) || has_drive(path)) && !path.split(['/', '\\']).any(is_ellipsis)
}

fn has_drive(path: &str) -> bool {
    path.as_bytes().get(1) == Some(&b':')
}

/// Whether the path may be from Windows, whose tools do not keep the case of its letters.
pub fn may_have_lost_case(path: &str) -> bool {
    has_drive(path) || path.contains('\\') || !path.contains(char::is_uppercase)
}

pub fn join(directory: &str, path: &str) -> String {
    components(&format!("{directory}/{path}")).join("/")
}

pub fn name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    let name = name(path);
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

pub fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

pub fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// The directories that hold `path`, innermost first, down to the root, which is "".
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(directory(path)), |dir| {
        (!dir.is_empty()).then(|| directory(dir))
    })
}

/// How many trailing components two paths have in common.
pub fn shared_suffix(a: &str, b: &str) -> usize {
    let (a, b) = (a.rsplit(['/', '\\']), b.rsplit(['/', '\\']));
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// Whether one path is the other with more directories in front.
pub fn same_file(a: &str, b: &str) -> bool {
    let shorter = components(a).len().min(components(b).len());
    shorter > 0 && shared_suffix(a, b) >= shorter
}

/// The file that a template such as `config.h.in` is filled in to make.
pub fn filled_in(template: &str) -> Option<&str> {
    [".in", ".cmake", ".cmakein", ".def"]
        .iter()
        .filter_map(|end| template.strip_suffix(end))
        .find(|rest| !extension(rest).is_empty())
}

/// The source that an object file is named after: `a/CMakeFiles/t.dir/b.c.o` gives `a/b.c`.
pub fn source_of_object(path: &str) -> Option<String> {
    let path = path.trim_end_matches(')');
    let member = path.rsplit('(').next().unwrap_or(path);
    let source = [".o", ".obj", ".lo"]
        .iter()
        .find_map(|end| member.strip_suffix(end))?;
    let parts: Vec<&str> = components(source)
        .into_iter()
        .filter(|part| *part != "CMakeFiles" && !part.ends_with(".dir"))
        .map(|part| if part == "__" { ".." } else { part })
        .collect();
    Some(components(&parts.join("/")).join("/"))
}

/// Whether the path lies where an operating system or a toolchain keeps its own files.
pub fn is_system(path: &str) -> bool {
    const PLACES: [&str; 9] = [
        "/usr/include/",
        "/usr/lib",
        "/usr/share/",
        "/usr/bin/",
        "/usr/local/include/",
        "/include/c++/",
        ".sdk/",
        "/Program Files",
        "/Windows Kits/",
    ];
    let path = path.replace('\\', "/");
    PLACES.iter().any(|place| path.contains(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_file_names_its_source() {
        for (object, source) in [
            ("lib/CMakeFiles/net.dir/tcp/send.c.o", "lib/tcp/send.c"),
            ("lib\\CMakeFiles\\net.dir\\__\\main.cpp.obj", "main.cpp"),
            ("lib/libnet.a(send.c.o)", "send.c"),
        ] {
            assert_eq!(source_of_object(object).as_deref(), Some(source));
        }
        assert_eq!(source_of_object("send.c"), None);
    }

    #[test]
    fn a_cmake_module_is_no_template() {
        assert_eq!(filled_in("a/config.h.cmake"), Some("a/config.h"));
        assert_eq!(filled_in("a/Helpers.cmake"), None);
    }
}
