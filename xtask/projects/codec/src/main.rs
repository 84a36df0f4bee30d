//! Compressors, image codecs, hashes and big integers.

#[path = "../../workloads.rs"]
mod workloads;

use std::hint::black_box;
use std::io::Cursor;

use base64::prelude::*;
use num_bigint::BigUint;
use sha2::Digest;
use workloads::{Random, checksum, prose, repeat};

const SIDE: usize = 640;

/// A gradient, a chequerboard and some noise, in RGB.
fn picture() -> Vec<u8> {
    let mut random = Random(1);
    let mut samples = Vec::new();
    for y in 0..SIDE {
        for x in 0..SIDE {
            for channel in 0..3 {
                samples.push((x * y / 300 + (x / 40 + y / 24) % 2 * 60 + channel * 50 + random.below(4)) as u8);
            }
        }
    }
    samples
}

fn to_png(picture: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().unwrap().write_image_data(picture).unwrap();
    file
}

fn from_png(file: &[u8]) -> Vec<u8> {
    let mut picture = vec![0; SIDE * SIDE * 3];
    png::Decoder::new(Cursor::new(file)).read_info().unwrap().next_frame(&mut picture).unwrap();
    picture
}

fn to_jpeg(picture: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut file, 85);
    encoder.encode(picture, SIDE as u16, SIDE as u16, jpeg_encoder::ColorType::Rgb).unwrap();
    file
}

fn from_jpeg(file: &[u8]) -> Vec<u8> {
    zune_jpeg::JpegDecoder::new(Cursor::new(file)).decode().unwrap()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6)
}

fn inflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec_zlib(bytes).unwrap()
}

fn lz4(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::decompress(&lz4_flex::block::compress(bytes), bytes.len()).unwrap()
}

fn base64(bytes: &[u8]) -> Vec<u8> {
    BASE64_STANDARD.decode(BASE64_STANDARD.encode(bytes)).unwrap()
}

fn big_integers() -> String {
    let power = BigUint::from(3u8).pow(200_000);
    let prime: BigUint = (BigUint::from(1u8) << 2203) - 1u8;
    let inverse = (&power % &prime).modpow(&(&prime - 2u8), &prime);
    format!("{power}{inverse}")
}

fn transform(times: usize, input: impl AsRef<[u8]>, work: impl Fn(&[u8]) -> Vec<u8>) -> u64 {
    checksum(&repeat(times, || work(black_box(input.as_ref()))))
}

fn main() {
    workloads::run(&[
        ("deflate", || transform(3, prose(1 << 20), deflate)),
        ("inflate", || transform(150, deflate(prose(1 << 18).as_bytes()), inflate)),
        ("png-write", || transform(50, picture(), to_png)),
        ("png-read", || transform(40, to_png(&picture()), from_png)),
        ("jpeg-write", || transform(20, picture(), to_jpeg)),
        ("jpeg-read", || transform(60, to_jpeg(&picture()), from_jpeg)),
        ("lz4", || transform(40, prose(1 << 19), lz4)),
        ("base64", || transform(2000, prose(1 << 16), base64)),
        ("sha256", || transform(600, prose(1 << 16), |bytes| sha2::Sha256::digest(bytes).to_vec())),
        ("sha512", || transform(1200, prose(1 << 16), |bytes| sha2::Sha512::digest(bytes).to_vec())),
        ("blake3", || transform(5000, prose(1 << 16), |bytes| blake3::hash(bytes).as_bytes().to_vec())),
        ("bigint", || checksum(repeat(2, big_integers).as_bytes())),
    ]);
}
