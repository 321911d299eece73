//! The name of an object.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const MAX_CHARACTERS: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("a label must have 1 to {MAX_CHARACTERS} characters, and no control characters or line breaks")]
pub struct BadLabel;

/// Short Unicode text on one line, without space around it. It is only ever text, never a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(String);

impl Label {
    pub fn new(text: &str) -> Result<Self, BadLabel> {
        // Composed, so that an accent typed in either way gives the same label.
        let text: String =
            unicode_normalization::UnicodeNormalization::nfc(text.trim()).take(MAX_CHARACTERS + 1).collect();
        // Line separators and direction overrides would garble the text around a label.
        let garbles = |character: char| {
            character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let fits = (1..=MAX_CHARACTERS).contains(&text.chars().count()) && !text.chars().any(garbles);
        if fits { Ok(Self(text)) } else { Err(BadLabel) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Label {
    type Error = BadLabel;

    fn try_from(text: String) -> Result<Self, BadLabel> {
        Self::new(&text)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
