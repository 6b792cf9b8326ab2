//! Tables and arrays, with the format told from the content.

#![no_main]

use svmfp::data::{Kind, Missing, Options, Scale};
use svmfp_fuzz::{read_twice, use_one_thread};

libfuzzer_sys::fuzz_target!(init: use_one_thread(), |bytes: &[u8]| {
    read_twice(bytes, ".csv", Kind::Values, &Options::default());
    let options = Options {
        bind: vec![("y".into(), "last".into())],
        one_hot: bytes.len().is_multiple_of(3).then(|| "1".into()).into_iter().collect(),
        missing: Some([Missing::Drop, Missing::Mean][bytes.len() % 2]),
        scale: Some(Scale::Standard),
        ..Options::default()
    };
    read_twice(bytes, ".csv", Kind::Labels, &options);
});
