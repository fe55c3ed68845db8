//! The Windows programs, under wine. `docs/windows.md` says what that cannot prove.

mod full;
mod wine;
