test(
  'pmi wire',
  executable('pmi1_wire_test', 'pmi1_wire_test.cpp', include_directories: '../../lib', dependencies: test_dep),
  suite: 'pmi',
)

# The tests build mpi_scenario.cpp themselves, with each MPI's own compiler.
foreach topic, suite : {
  'flags': 'pmi',
  'pmi1': 'pmi',
  'programs': 'lab',
  'real_hosts': 'lab',
}
  test(
    'pmi ' + topic.replace('_', ' '),
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {
      'HAS_PMIX': pmix_dep.found() ? '1' : '',
      'PYTHONPATH': '@0@/../launch:@0@/../hosts'.format(meson.current_source_dir()),
    },
    depends: [launch_programs, mpiexec_command],
    suite: suite,
    timeout: 300,
  )
endforeach

# So that it keeps compiling where OpenPMIx is installed.
static_library('pmix_absent', '../../lib/pmi/pmix_absent.cpp', dependencies: sideband_dep)
