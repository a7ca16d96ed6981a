//! landbot's comments, put together from its notes as the store does it.

use landbot_core::record::{Note, Place, STATUS};

pub struct Comment {
    pub place: Place,
    pub name: String,
    sections: Vec<(String, String)>,
}

impl Comment {
    pub fn text(&self) -> String {
        let texts: Vec<&str> = self.sections.iter().map(|(_, it)| it.as_str()).collect();
        texts.join("\n\n---\n\n")
    }

    pub fn is_status(&self) -> bool {
        self.name == STATUS
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Comments(pub Vec<Comment>);

impl Comments {
    pub fn note(&mut self, note: Note) {
        let is_it = |it: &Comment| it.place == note.place && it.name == note.comment;
        let Some(comment) = self.0.iter_mut().find(|it| is_it(it)) else {
            return self.0.push(Comment {
                place: note.place,
                name: note.comment,
                sections: vec![(note.section, note.text)],
            });
        };
        match comment.sections.iter_mut().find(|it| it.0 == note.section) {
            Some((_, text)) => *text = note.text,
            None => comment.sections.push((note.section, note.text)),
        }
    }

    pub fn on(&self, place: Place) -> impl DoubleEndedIterator<Item = &Comment> {
        self.0.iter().filter(move |comment| comment.place == place)
    }
}
