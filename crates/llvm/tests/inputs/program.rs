//! Enums, trait objects, checked arithmetic and unwinding.

pub enum Token {
    Number(u128),
    Word { text: String, weight: f32 },
    End,
}

pub fn total(tokens: Vec<Token>, report: &dyn Fn(&str)) -> Option<u128> {
    tokens.into_iter().try_fold(0u128, |sum, token| match token {
        Token::Number(number) => sum.checked_add(number.rotate_left(3)),
        Token::Word { text, weight } => {
            report(&format!("{text:>8}"));
            Some(sum.saturating_sub(weight.max(1.0) as u128))
        }
        Token::End => None,
    })
}
