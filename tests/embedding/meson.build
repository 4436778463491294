embedding_programs = [
  executable('host', 'scenario_host.cpp', include_directories: '..', dependencies: sideband_dep),
  executable('threads', 'scenario_threads.cpp', include_directories: '..', dependencies: sideband_dep),
  executable('sandbox', 'sandbox.cpp'),
]

# The sources that threads share are built again, so that ThreadSanitizer sees them. The rest of the
# library runs on a loop's thread alone.
if race_check.length() != 0
  watched = {
    'include_directories': '..',
    'cpp_args': race_check,
    'link_args': race_check,
    'dependencies': sideband_static_dep,
    'override_options': ['optimization=0'],
  }
  watched_threads = static_library('watched_threads', threads_sources, kwargs: watched)
  foreach name, source : {
    'threads_race': 'scenario_threads.cpp',
    'threads_example_race': '../../examples/threads.cpp',
  }
    embedding_programs += executable(name, source, link_whole: watched_threads, kwargs: watched)
  endforeach
endif

embedding_tests = {'backend': 'embedding', 'embedding': 'embedding', 'thread_images': 'lab'}
if 'beside_mpi' in examples
  embedding_tests += {'beside_mpi': 'lab'}
endif
harness_folders = [meson.current_source_dir() / '../launch', meson.current_source_dir() / '../hosts']
foreach topic, suite : embedding_tests
  test(
    topic.replace('_', ' '),
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {
      'HAS_ASIO': 'inside_asio' in examples ? '1' : '',
      'HAS_RACE_CHECK': race_check.length() != 0 ? '1' : '',
      'IS_SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1',
      'PYTHONPATH': ':'.join(harness_folders),
    },
    depends: [launch_programs, embedding_programs],
    suite: suite,
    timeout: 300,
  )
endforeach
