use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Each commit's files, oldest first.
#[derive(Default)]
struct Memory {
    trees: Vec<BTreeMap<String, BlobId>>,
    texts: BTreeMap<BlobId, String>,
    read: RefCell<BTreeSet<BlobId>>,
}

fn sha(index: usize) -> Sha {
    format!("{index:040}").parse().unwrap()
}

impl Memory {
    /// A text that starts with `+` is appended, and an empty one deletes its file.
    fn commit(&mut self, files: Files<'_>) {
        let mut tree = self.trees.last().cloned().unwrap_or_default();
        for &(path, text) in files {
            let old = tree.remove(path).map(|id| &self.texts[&id]);
            let text = match text.strip_prefix('+') {
                Some(more) => format!("{}{more}\n", old.unwrap()),
                None if text.is_empty() => continue,
                None => format!("{text}\n"),
            };
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&text);
            let id = BlobId(std::array::from_fn(|at| hash.to_le_bytes()[at % 8]));
            tree.insert(path.to_owned(), id);
            self.texts.insert(id, text);
        }
        self.trees.push(tree);
    }
}

impl History for Memory {
    fn commits(&self, _: &Sha, bad: &Sha) -> Result<Vec<Commit>> {
        let trees = &self.trees[..=bad.as_str().parse().unwrap()];
        let steps = trees.windows(2).zip(1..).map(|(pair, index)| {
            let paths: BTreeSet<&String> = pair.iter().flat_map(BTreeMap::keys).collect();
            let changes = paths.into_iter().map(|path| Change {
                path: path.clone(),
                old: pair[0].get(path).copied(),
                new: pair[1].get(path).copied(),
            });
            Commit {
                sha: sha(index),
                message: String::new(),
                changes: changes.filter(|it| it.old != it.new).collect(),
            }
        });
        Ok(steps.collect())
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>> {
        let index: usize = commit.as_str().parse().unwrap();
        Ok(self.trees[index].get(path).copied())
    }

    fn top_directories(&self, _: &Sha) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>> {
        self.read.borrow_mut().insert(id);
        Ok(self.texts[&id].clone().into_bytes())
    }
}

const START: Files<'static> = &[
    (
        "shape.h",
        "#pragma once\nint area(int width, int height);\nstruct Grid {\n  int rows;\n};",
    ),
    (
        "shape.cpp",
        "#include \"shape.h\"\nint area(int width, int height) {\n  return width * height;\n}",
    ),
    (
        "draw.cpp",
        "#include \"all.h\"\nint draw(List items) {\n  return items.size();\n}",
    ),
    (
        "CMakeLists.txt",
        "add_library(shape shape.cpp)\nadd_library(draw draw.cpp)",
    ),
];

fn history(start: Files<'_>, commits: &[Files<'_>]) -> Memory {
    let mut history = Memory::default();
    [start]
        .iter()
        .chain(commits)
        .for_each(|it| history.commit(it));
    history
}

/// The conflicts of a revert of the first `undone` commits of the first history, each as its number from 1 and the name.
fn conflicts_in(undone: usize, histories: &[Memory]) -> String {
    let undone = Vec::from_iter((1..=undone).map(sha));
    let ask = |most_commits: usize, memo: &ConflictMemo| {
        let ranges = histories.iter().zip(["", "other "]);
        let ranges = ranges.map(|(history, repo)| Range {
            repo: repo.to_owned(),
            history,
            good: sha(0),
            bad: sha(most_commits.min(history.trees.len() - 1)),
        });
        semantic_conflicts("", &undone, &Vec::from_iter(ranges), memo).unwrap()
    };
    let found = ask(usize::MAX, &ConflictMemo::default());
    // As the service asks: after each push, and once more.
    let memo = ConflictMemo::default();
    let pushes = (1..=histories[0].trees.len()).chain([usize::MAX]);
    assert_eq!(
        Vec::from_iter(pushes.map(|it| ask(it, &memo))).last(),
        Some(&found)
    );
    let each = found.iter().map(|it| {
        let verb = if it.kind == ConflictKind::Removed {
            "removed "
        } else {
            ""
        };
        format!(
            "{}{} {verb}{}",
            it.repo,
            it.sha.as_str().trim_start_matches('0'),
            it.name
        )
    });
    each.collect::<Vec<_>>().join(", ")
}

fn conflicts_of(undone: usize, commits: &[Files<'_>]) -> String {
    conflicts_in(undone, &[history(START, commits)])
}

/// Holds each later commit, made alone after `culprit`, to the name that it uses, or to none.
#[track_caller]
fn check(culprit: Files<'_>, later: &[(&str, &str, &str)]) {
    for &(path, text, name) in later {
        let found = conflicts_of(1, &[culprit, &[(path, text)]]);
        assert_eq!(found.trim_start_matches("2 "), name, "{path}: {text}");
    }
}

const SQUARE: Files<'static> = &[
    ("shape.h", "+int square(int side);"),
    (
        "shape.cpp",
        "+int square(int side) {\n  return side * side;\n}",
    ),
];

#[test]
fn a_call_of_a_new_function_uses_it_and_a_namesake_does_not() {
    check(
        SQUARE,
        &[
            ("draw.cpp", "+int tile() { return square(2); }", "square"),
            (
                "new.cpp",
                "int square(int);\nint tile() { return square(2); }",
                "square",
            ),
            (
                "draw.cpp",
                "+int tile(int side) { return area(side, 2); }",
                "",
            ),
            (
                "draw.cpp",
                "+// A square(2) tile.\nconst char *kind = \"square\";",
                "",
            ),
            (
                "draw.cpp",
                "+int tile(Pen pen) { return pen.square(2); }",
                "",
            ),
            (
                "draw.cpp",
                "+int tile() {\n  int square = 2;\n  return square;\n}",
                "",
            ),
            (
                "draw.cpp",
                "+static int square(int n) { return n; }\nint tile() { return square(2); }",
                "",
            ),
            ("README.md", "Call square(2).", ""),
        ],
    );
}

#[test]
fn types_macros_and_constants_are_used_too() {
    check(
        &[(
            "shape.h",
            "+#define CELL 8\nstruct Point { int x; };\nenum Side { Left };\nusing Row = int;",
        )],
        &[
            ("draw.cpp", "+int cell = CELL;", "CELL"),
            ("draw.cpp", "+Point origin;", "Point"),
            ("draw.cpp", "+Row first;", "Row"),
            (
                "new.cpp",
                "#include \"shape.h\"\nint side() { return Left; }",
                "Left",
            ),
            ("draw.cpp", "+int left(Box box) { return box.x; }", ""),
        ],
    );
}

#[test]
fn a_member_with_a_common_name_is_used_only_beside_its_class() {
    let header = START[0].1.replace(
        "rows;",
        "rows;\n  int size();\n  int cellCount();\n  void clear() override;",
    );
    check(
        &[("shape.h", &header)],
        &[
            (
                "draw.cpp",
                "+int count(List items) { return items.size(); }",
                "",
            ),
            (
                "new.cpp",
                "int count(List items) { return items.size(); }",
                "",
            ),
            (
                "draw.cpp",
                "+int count(Grid grid) { return grid.size(); }",
                "size",
            ),
            (
                "draw.cpp",
                "+int count(Page page) { return page.grid().cellCount(); }",
                "cellCount",
            ),
            ("draw.cpp", "+void reset(Grid grid) { grid.clear(); }", ""),
        ],
    );
}

#[test]
fn what_is_private_to_a_file_is_used_only_there() {
    let source = START[1]
        .1
        .replace("  return", "  int cells = 1;\n  check();\n  return");
    let source = format!("{source}\nstatic int twice(int n) {{\n  return 2 * n;\n}}");
    check(
        &[("shape.cpp", &source)],
        &[
            ("shape.cpp", "+int four() { return twice(2); }", "twice"),
            ("draw.cpp", "+int four() { return twice(2); }", ""),
            (
                "shape.cpp",
                &source.replace("* height", "* height * cells"),
                "cells",
            ),
            (
                "shape.cpp",
                "+int half(int n, int cells) {\n  return n / cells;\n}",
                "",
            ),
        ],
    );
}

#[test]
fn a_short_name_in_one_source_file_is_not_that_in_another() {
    check(
        &[("test/one.c", "int sum = 1;")],
        &[
            ("test/two.c", "int main() { return sum; }", ""),
            (
                "test/two.c",
                "extern int sum;\nint main() { return sum; }",
                "sum",
            ),
        ],
    );
}

#[test]
fn only_a_call_that_needs_the_new_signature_uses_it() {
    let header = START[0]
        .1
        .replace("int height)", "int height, int scale = 1)");
    check(
        &[("shape.h", &header)],
        &[
            ("draw.cpp", "+int big() { return area(1, 2, 3); }", "area"),
            ("draw.cpp", "+int small() { return area(1, 2); }", ""),
        ],
    );
    let call = [("draw.cpp", "+int small() { return area(1, 2); }", "")];
    check(
        &[(
            "shape.cpp",
            &START[1].1.replace("width * height", "height * width"),
        )],
        &call,
    );
    check(&[("shape.cpp", ""), ("area.cpp", START[1].1)], &call);
}

#[test]
fn targets_and_files_are_used_by_name() {
    check(
        &[
            (
                "lib/CMakeLists.txt",
                "add_library(scale\n  scale.cpp)\nfunction(add_demo name)\nendfunction()",
            ),
            ("lib/scale.cpp", "int unused;"),
            ("include/util/scale.h", "#pragma once"),
        ],
        &[
            (
                "CMakeLists.txt",
                "+target_link_libraries(draw scale)",
                "scale",
            ),
            ("CMakeLists.txt", "+add_demo(one)", "add_demo"),
            (
                "CMakeLists.txt",
                "+add_subdirectory(lib)",
                "lib/CMakeLists.txt",
            ),
            (
                "CMakeLists.txt",
                "+target_sources(draw PRIVATE lib/scale.cpp)",
                "lib/scale.cpp",
            ),
            (
                "draw.cpp",
                "+#include <util/scale.h>",
                "include/util/scale.h",
            ),
            ("draw.cpp", "+#include <other/scale.h>", ""),
            (
                "CMakeLists.txt",
                "+# No scale.\ntarget_link_libraries(draw scale-tools shape)",
                "",
            ),
        ],
    );
}

#[test]
fn other_languages_are_known_by_their_keywords() {
    check(
        &[(
            "tools/sizes.py",
            "def cell_count(n):\n    return n\ndef run():\n    pass",
        )],
        &[
            ("tools/draw.py", "print(cell_count(2))", "cell_count"),
            ("tools/draw.py", "import sizes", "tools/sizes.py"),
            ("tools/draw.py", "subprocess.run(command)", ""),
        ],
    );
}

#[test]
fn only_lines_that_are_still_there_count_and_each_for_its_own_commit() {
    let call: Files<'_> = &[("draw.cpp", "+int tile() { return square(2); }")];
    let other: Files<'_> = &[("draw.cpp", "+int rule;")];
    assert_eq!(conflicts_of(1, &[SQUARE, call, other]), "2 square");
    assert_eq!(conflicts_of(1, &[SQUARE, call, &[START[2]]]), "");
    assert_eq!(conflicts_of(2, &[SQUARE, call, other]), "");
    let moved = format!("{}\nint tile() {{ return square(2); }}", START[2].1);
    let rename: Files<'_> = &[("draw.cpp", ""), ("paint.cpp", &moved)];
    assert_eq!(conflicts_of(1, &[SQUARE, call, rename]), "2 square");
}

#[test]
fn a_line_that_comes_back_needs_what_it_used() {
    let start: Files = &[
        ("limits.h", "int max_width();\nint max_height();"),
        (
            "grid.cpp",
            "#include \"limits.h\"\nint cells() {\n  return max_width();\n}",
        ),
    ];
    let last_use: Files = &[(
        "grid.cpp",
        "#include \"limits.h\"\nint cells() {\n  return 64;\n}",
    )];
    let after = |later: Files| {
        conflicts_in(
            1,
            &[history(start, &[last_use, &[("NEWS", "None.")], later])],
        )
    };
    assert_eq!(
        after(&[("limits.h", "int max_height();")]),
        "3 removed max_width"
    );
    assert_eq!(
        after(&[("limits.h", "int max_width(int row);\nint max_height();")]),
        "3 removed max_width"
    );
    assert_eq!(after(&[("limits.h", "int max_width();")]), "");
    let moved: Files = &[
        ("limits.h", "#include \"wide.h\"\nint max_height();"),
        ("wide.h", "int max_width();"),
    ];
    assert_eq!(after(moved), "");
}

#[test]
fn another_repository_may_use_it() {
    let suite = |test| {
        let own = history(START, &[&[("shape.h", "+int square_area(int side);")]]);
        conflicts_in(
            1,
            &[
                own,
                history(&[("README", "Tests.")], &[&[("unit.cpp", test)]]),
            ],
        )
    };
    assert_eq!(
        suite("#include <shape.h>\nint main() {\n  return square_area(2);\n}"),
        "other 1 square_area"
    );
    assert_eq!(
        suite("#include <shape.h>\nint main() {\n  return area(2, 2);\n}"),
        ""
    );
}

/// The conflicts of a revert of the last commit.
fn of_last(commits: &[Files<'_>]) -> Vec<(ConflictKind, String)> {
    of_last_in(&history(START, commits))
}

fn of_last_in(history: &Memory) -> Vec<(ConflictKind, String)> {
    let last = [sha(history.trees.len() - 1)];
    let range = Range {
        repo: String::new(),
        history,
        good: sha(0),
        bad: last[0].clone(),
    };
    let found = semantic_conflicts("", &last, &[range], &ConflictMemo::default()).unwrap();
    Vec::from_iter(found.into_iter().map(|it| (it.kind, it.name)))
}

#[test]
fn a_common_line_is_overwritten_only_in_its_own_place() {
    let text = |head: &str, values: [u8; 3]| {
        let each = values.iter().zip(["one", "two", "three"]);
        let each = each.map(|(value, name)| format!("int {name}() {{\n  return {value};\n}}\n"));
        format!("{head}{}", each.collect::<String>())
    };
    let after = |last| {
        let above = "int rows;\nint columns;\nint cells;\n";
        let texts = [
            text("", [1, 0, 0]),
            text("", [0, 0, 0]),
            text(above, [0, 0, 0]),
            text(above, last),
        ];
        let files = texts.each_ref().map(|it| [("count.c", it.as_str())]);
        of_last_in(&history(&files[0], &[&files[1], &files[2], &files[3]]))
    };
    assert_eq!(
        after([2, 0, 0]),
        [(ConflictKind::Overwritten, "count.c".to_owned())]
    );
    assert_eq!(after([0, 2, 0]), []);

    // A second copy breaks the build, and either copy may be the one that the fix removes.
    let [without, with] =
        ["", "int rows;\n"].map(|first| format!("{first}{}", text("", [1, 2, 3])));
    let doubled: Files = &[("count.c", "+int rows;")];
    let history = history(
        &[("count.c", &with)],
        &[doubled, &[("count.c", &format!("{without}\nint rows;"))]],
    );
    assert_eq!(
        of_last_in(&history),
        [(ConflictKind::Overwritten, "count.c".to_owned())]
    );
}

#[test]
fn a_later_commit_needs_the_line_that_builds_its_file() {
    let lists: Files = &[(
        "lib/CMakeLists.txt",
        "target_sources(shape PRIVATE ring.cpp)",
    )];
    check(
        lists,
        &[
            ("lib/ring.cpp", "int ring;", "lib/ring.cpp"),
            ("tools/ring.cpp", "int ring;", ""),
            ("lib/disc.cpp", "int disc;", ""),
        ],
    );
    check(
        &[(
            "CMakeLists.txt",
            "+target_sources(shape PRIVATE ${HERE}/ring.cpp)",
        )],
        &[
            ("ring.cpp", "int ring;", "ring.cpp"),
            ("tools/ring.cpp", "int ring;", ""),
        ],
    );
    let moves = START[3]
        .1
        .replace("shape shape.cpp", "shape STATIC shape.cpp");
    check(
        &[("CMakeLists.txt", &moves)],
        &[("shape.cpp", "+int cells;", "")],
    );
}

#[test]
fn an_earlier_commit_may_have_been_mended() {
    let call: Files = &[("shape.cpp", "+int tile() { return square_area(2); }")];
    let declaration: Files = &[("shape.h", "+int square_area(int side);")];
    assert_eq!(
        of_last(&[call, declaration]),
        [(ConflictKind::Uses, "square_area".to_owned())]
    );
    assert_eq!(
        of_last(&[call, &[START[1], ("README", "No tiles yet.")]]),
        [(ConflictKind::Overwritten, "shape.cpp".to_owned())]
    );
    assert_eq!(of_last(&[call, &[("shape.cpp", "+int other;")]]), []);

    let completed = |path: &str| [(ConflictKind::Completed, path.to_owned())];
    let include = |path| [(path, "#include <square.h>")];
    assert_eq!(
        of_last(&[call, &[("shape.cpp", "+#include <square.h>")]]),
        completed("shape.cpp")
    );
    assert_eq!(of_last(&[call, &include("other.cpp")]), []);
    assert_eq!(
        of_last(&[call, &[("shape.cpp", "+// include the corners")]]),
        []
    );
    for path in ["CMakeLists.txt", "Cargo.toml"] {
        assert_eq!(
            of_last(&[call, &[(path, "link(squares)")]]),
            completed(path)
        );
    }
    assert_eq!(
        of_last(&[call, &[("docs/CMakeLists.txt", "link(squares)")]]),
        []
    );
}

#[test]
fn another_repository_may_have_removed_what_a_line_that_comes_back_used() {
    let test = |call: &str| format!("#include <limits.h>\nint main() {{\n  return {call};\n}}");
    let suite = history(
        &[("unit.cpp", &test("max_width()"))],
        &[&[("unit.cpp", &test("64"))]],
    );
    let library = history(
        &[("limits.h", "int max_width();")],
        &[&[("limits.h", "int widest();")]],
    );
    assert_eq!(
        conflicts_in(1, &[suite, library]),
        "other 1 removed max_width"
    );
}

#[test]
fn after_a_push_no_earlier_commit_is_read_again() {
    // The revert puts back a line with `width`, which each later commit has as a parameter.
    let culprit = "#include \"shape.h\"\nint area(int width, int height) {\n  return 0;\n}";
    let mut history = history(START, &[&[("shape.cpp", culprit)]]);
    let memo = ConflictMemo::default();
    for number in 1..=20 {
        let text = format!(
            "int edge(int width{}) {{\n  return {number};\n}}",
            ", int".repeat(number)
        );
        history.commit(&[("edge.cpp", &text)]);
        let range = Range {
            repo: String::new(),
            history: &history,
            good: sha(0),
            bad: sha(number + 1),
        };
        assert_eq!(
            semantic_conflicts("", &[sha(1)], &[range], &memo).unwrap(),
            []
        );
        // Both sides of the culprit and of the push.
        assert!(history.read.take().len() <= 4, "after push {number}");
    }
}
