//! An event log, read onwards from a bookmark.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use dimout_os::{owned, succeeded, wide};
use windows_sys::Win32::Foundation::{ERROR_INVALID_OPERATION, ERROR_NO_MORE_ITEMS, ERROR_TIMEOUT};
use windows_sys::Win32::System::EventLog::{
    EVT_HANDLE, EvtClose, EvtCreateBookmark, EvtNext, EvtRender, EvtRenderBookmark, EvtRenderEventXml, EvtSubscribe,
    EvtSubscribeStartAfterBookmark, EvtSubscribeStartAtOldestRecord, EvtSubscribeStrict, EvtUpdateBookmark,
};
use windows_sys::Win32::System::Threading::CreateEventW;

/// Events that are taken at once. Many more can exceed what one call to the log's service may carry.
const BATCH: usize = 64;

struct Handle(EVT_HANDLE);

impl Handle {
    fn of(outcome: EVT_HANDLE) -> io::Result<Self> {
        succeeded(i32::from(outcome != 0)).map(|()| Self(outcome))
    }

    fn xml(&self, form: u32) -> io::Result<String> {
        let (mut bytes, mut count) = (0, 0);
        // SAFETY: the first call only asks for the size, and the second has a buffer of that size.
        unsafe {
            EvtRender(0, self.0, form, 0, null_mut(), &raw mut bytes, &raw mut count);
            let mut text = vec![0_u16; bytes.div_ceil(2) as usize];
            succeeded(EvtRender(0, self.0, form, bytes, text.as_mut_ptr().cast(), &raw mut bytes, &raw mut count))?;
            Ok(String::from_utf16_lossy(&text).trim_end_matches('\0').to_owned())
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is open, and no longer used.
        unsafe { EvtClose(self.0) };
    }
}

pub struct Events {
    subscription: Handle,
    bookmark: Handle,
    /// A subscription needs one, though nobody waits for it.
    _signal: OwnedHandle,
}

impl Events {
    /// After the bookmark. With none, or one whose event has been overwritten, from the oldest.
    pub fn open(log: &str, query: &str, after: Option<&str>) -> io::Result<Self> {
        let (log, query, after) = (wide(log), wide(query), after.map(wide));
        // SAFETY: each text ends in zero and outlives its call, and the handles are new.
        unsafe {
            let signal = owned(CreateEventW(null(), 1, 1, null()))?;
            let subscribe = |bookmark, start| {
                let (signal, flags) = (signal.as_raw_handle(), start | EvtSubscribeStrict);
                Handle::of(EvtSubscribe(0, signal, log.as_ptr(), query.as_ptr(), bookmark, null(), None, flags))
            };
            let resumed = after.and_then(|text| {
                let bookmark = Handle::of(EvtCreateBookmark(text.as_ptr())).ok()?;
                Some((subscribe(bookmark.0, EvtSubscribeStartAfterBookmark).ok()?, bookmark))
            });
            let (subscription, bookmark) = match resumed {
                Some(resumed) => resumed,
                None => (subscribe(0, EvtSubscribeStartAtOldestRecord)?, Handle::of(EvtCreateBookmark(null()))?),
            };
            Ok(Self { subscription, bookmark, _signal: signal })
        }
    }

    /// The next few as XML, or none for now. After an error, some may have been missed.
    pub fn more(&mut self) -> io::Result<Vec<String>> {
        let (mut handles, mut count) = ([0; BATCH], 0);
        // SAFETY: there is room for as many as are asked for.
        let taken =
            unsafe { EvtNext(self.subscription.0, BATCH as u32, handles.as_mut_ptr(), 1000, 0, &raw mut count) };
        if let Err(error) = succeeded(taken) {
            let code = error.raw_os_error().unwrap_or_default().cast_unsigned();
            let is_drained = [ERROR_NO_MORE_ITEMS, ERROR_INVALID_OPERATION, ERROR_TIMEOUT].contains(&code);
            return if is_drained { Ok(Vec::new()) } else { Err(error) };
        }
        let events: Vec<_> = handles[..count as usize].iter().map(|handle| Handle(*handle)).collect();
        if let Some(last) = events.last() {
            // SAFETY: both are open.
            succeeded(unsafe { EvtUpdateBookmark(self.bookmark.0, last.0) })?;
        }
        events.iter().map(|event| event.xml(EvtRenderEventXml)).collect()
    }

    pub fn bookmark(&self) -> io::Result<String> {
        self.bookmark.xml(EvtRenderBookmark)
    }
}
