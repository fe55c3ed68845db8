//! Protobuf for streams that stay open by the thousand. tonic's own codec gives each stream 16 kB of buffers, which then
//! keep the size of the largest message that they have ever held.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::{Buf, Bytes};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf};
use tonic_prost::ProstEncoder;

fn small_buffers() -> BufferSettings {
    BufferSettings::new(256, 32 << 10)
}

pub struct Codec<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Codec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Message + Default + 'static> tonic::codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Decoder<In>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(small_buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        Decoder { latest: Bytes::new(), message: PhantomData }
    }
}

pub struct Decoder<In> {
    /// While this shares the stream's buffer, a buffer that is used up is replaced by one that fits the next message.
    latest: Bytes,
    message: PhantomData<In>,
}

impl<In: Message + Default> tonic::codec::Decoder for Decoder<In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        self.latest = buffer.copy_to_bytes(buffer.remaining());
        In::decode(self.latest.clone()).map(Some).map_err(|error| Status::internal(error.to_string()))
    }

    fn buffer_settings(&self) -> BufferSettings {
        small_buffers()
    }
}
