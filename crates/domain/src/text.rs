//! Text that others wrote: which of it can be printed, and its form for a terminal or a spreadsheet.

use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};

/// Control characters, and those that hide, break or reorder the text around them.
pub fn is_unprintable(character: char) -> bool {
    match character {
        // Joiners and variation selectors, without which some scripts and emoji cannot be written.
        '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => false,
        '\u{2028}' | '\u{2029}' => true,
        _ => character.is_control() || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character),
    }
}

/// Spells out the characters with which someone's text could move the cursor, hide, or reorder a line.
pub fn spell_out_unseen(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let unseen = matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        if c.is_control() || unseen { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
