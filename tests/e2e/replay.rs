//! The grades of incidents.

mod grades;
