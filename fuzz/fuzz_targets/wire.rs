//! The live server's request parser: no input panics, and how it is cut into packets changes nothing.
#![no_main]

use evictlab_protocol::wire::{Limits, parse_in_steps, peek_key};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&step, input)) = data.split_first() else { return };
    _ = peek_key(input);
    for limits in
        [Limits::UNAUTHENTICATED, Limits { words: i32::MAX as usize, word_bytes: 512 << 20, is_unauthenticated: false }]
    {
        assert_eq!(parse_in_steps(input, usize::from(step) + 1, limits), parse_in_steps(input, usize::MAX, limits));
    }
});
