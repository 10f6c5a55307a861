//! A keyed checksum at the end of a secret, by which a made-up one is refused without a look-up. It grants nothing.

use aws_lc_rs::constant_time::verify_slices_are_equal;

use crate::Keyring;

/// Passed to `digest` as the workspace. No real workspace's name has parentheses, so stamps collide with no digest.
const DOMAIN: &str = "(stamp)";
const HEX_DIGITS: usize = 12;

impl Keyring {
    pub fn stamp(&self, secret: &str) -> String {
        format!("{secret}{:.HEX_DIGITS$}", self.digest(DOMAIN, secret.as_bytes()))
    }

    /// The part of `text` before its first dot, if this installation stamped it. It may have been revoked since.
    /// After the dot, a session has its workspace and a refresh token has a random suffix.
    pub fn stamped_part<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.split('.').next().filter(|part| self.has_stamped(part))
    }

    fn has_stamped(&self, text: &str) -> bool {
        let secret = text.get(..text.len().saturating_sub(HEX_DIGITS)).unwrap_or_default();
        verify_slices_are_equal(self.stamp(secret).as_bytes(), text.as_bytes()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use crate::MasterKey;

    #[test]
    fn only_what_this_keyring_stamped_passes() {
        let master = MasterKey::new(&"k".repeat(32)).unwrap();
        let [ours, theirs] = [(); 2].map(|()| master.open_keyring(&master.seal_new_keyring().unwrap()).unwrap());
        let token = ours.stamp("tg_secret");
        assert!(ours.has_stamped(&token) && !theirs.has_stamped(&token));
        assert_eq!(ours.stamped_part(&format!("{token}.acme")), Some(token.as_str()));
        for at in 0..token.len() {
            let (head, tail) = (&token[..at], &token[at + 1..]);
            assert!(!ours.has_stamped(head) && !ours.has_stamped(&format!("{head}ü{tail}")), "{at}");
        }
    }
}
