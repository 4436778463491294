fuzz_sources = files(
  'contacts.cpp',
  'frames.cpp',
  'handshake.cpp',
  'hosts.cpp',
  'manifests.cpp',
  'pmi1.cpp',
  'requests.cpp',
  'requests_examples.cpp',
  'requests_shapes.cpp',
  'unpack.cpp',
  '../../tools/job_file.cpp',
)

# `./dev fuzz` builds the targets for libFuzzer, and every other build replays their inputs.
if '-fsanitize=fuzzer-no-link' in get_option('cpp_args')
  executable(
    'fuzzer',
    'fuzzer.cpp',
    fuzz_sources,
    include_directories: '../../lib',
    dependencies: [sideband_dep, json_dep],
    link_args: '-fsanitize=fuzzer',
    override_options: ['unity=off'],
  )
else
  fuzz_replay = executable(
    'replay',
    'replay.cpp',
    fuzz_sources,
    include_directories: '../../lib',
    dependencies: [sideband_dep, json_dep],
    override_options: ['optimization=0'],
  )
  test('fuzz replay', fuzz_replay, args: meson.current_source_dir() / 'failures', suite: 'fuzz')
endif
