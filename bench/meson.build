# The manifest tells the driver where each program that was built is, and the versions in use.
programs = {
  'sideband': sideband_command,
  'messaging': executable('bench-sideband', 'sideband.cpp', dependencies: [sideband_dep, fmt_dep]),
  'floor': executable('bench-floor', 'floor.cpp', dependencies: fmt_dep),
  'crowd-floor': executable('bench-crowd-floor', 'crowd_floor.cpp', dependencies: fmt_dep),
}
versions = {
  'sideband': '@0@ (@1@)'.format(meson.project_version(), get_option('default_library')),
  'compiler': '@0@ @1@ -O@2@'.format(compiler.get_id(), compiler.version(), get_option('optimization')),
}

# Without exceptions these need only libc, and so start as fast as C programs.
like_c = ['cpp_eh=none']
foreach name : ['plain', 'pmi1']
  programs += {name: executable('bench-' + name, name + '.cpp', override_options: like_c)}
endforeach

if not get_option('tests')  # They build it too.
  executable('simulated_hosts', 'simulated_hosts.cpp', dependencies: simulated_world_dep)
endif

executable('bench-checkpoints', 'checkpoints.cpp', dependencies: sideband_dep)
executable('bench-disk-floor', 'disk_floor.cpp', dependencies: [fmt_dep, threads_dep])

services = executable('bench-services', 'services.cpp', dependencies: sideband_dep)
programs += {'services': services}
# The same objects again, linked the other way.
if not prefers_shared
  programs += {'services-shared': executable('bench-services-shared',
    objects: services.extract_all_objects(recursive: false),
    dependencies: sideband_shared_dep,
  )}
endif

# As the command is linked: with the C++ runtime inside it.
if not prefers_shared and lean_link_args.length() != 0
  programs += {'services-lean': executable('bench-services-lean',
    'services.cpp',
    dependencies: sideband_dep,
    cpp_args: lean_compile_args,
    link_args: lean_link_args,
  )}
endif

own_programs = []
foreach name, program : programs
  own_programs += program
endforeach

pmix = dependency('pmix', required: get_option('openmpi'), include_type: 'system')
if pmix.found()
  programs += {'pmix': executable('bench-pmix', 'pmix.cpp', dependencies: pmix, override_options: like_c)}
  versions += {'pmix': pmix.version()}
endif

zeromq = dependency('libzmq', required: get_option('zeromq'), include_type: 'system')
if zeromq.found()
  programs += {'zeromq': executable('bench-zeromq', 'zeromq.cpp', dependencies: [zeromq, fmt_dep])}
  versions += {'zeromq': zeromq.version()}
endif

foreach name, known_as : {
  'openmpi': {'package': 'ompi-c', 'launcher': 'mpirun'},
  'mpich': {'package': 'mpich', 'launcher': 'hydra'},
}
  mpi = dependency(known_as['package'], required: get_option(name), include_type: 'system')
  if not mpi.found()
    continue
  endif
  # Debian installs both launchers side by side, with suffixes.
  launcher = find_program('mpiexec.' + name, mpi.get_variable('prefix') / 'bin/mpiexec',
    required: get_option(name))
  if launcher.found()
    programs += {
      name: executable('bench-' + name, 'mpi.cpp',
        cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
        dependencies: [mpi, fmt_dep],
      ),
      # With no argument it only starts and ends.
      name + '-start': executable(f'bench-@name@-start', '../tests/pmi/mpi_scenario.cpp',
        cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
        dependencies: mpi,
      ),
      known_as['launcher']: launcher,
    }
    versions += {name: mpi.version()}
  endif
endforeach

manifest = ['[programs]']
# Only an installed fmt has a header folder that we can name. A command has a word on each line.
if fmt_dep.type_name() == 'pkgconfig'
  folders = ['-I', meson.project_source_root() / 'include', '-I', fmt_dep.get_variable('includedir')]
  manifest += 'compiler = ' + '\n '.join(compiler.cmd_array() + folders)
endif
foreach name, program : programs
  manifest += f'@name@ = ' + program.full_path()
endforeach
manifest += '[versions]'
foreach name, version : versions
  manifest += f'@name@ = @version@'
endforeach
configure_file(input: 'manifest.ini.in', output: 'manifest.ini',
  configuration: {'manifest': '\n'.join(manifest)})

# These time nothing: they show that the checks can fail and that every interface still runs.
if get_option('tests')
  python = find_program('python3')
  test('bench harness', executable('harness_test', 'harness_test.cpp', dependencies: fmt_dep),
    suite: 'bench')
  test('bench driver', python, args: files('driver_test.py'), suite: 'bench')

  once = [files('run.py'), '--build', meson.project_build_root(), '--rounds=1', '--seconds=0']
  foreach name, rows : {
    'targets': ['--rows', 'T*', 'S*', 'N1-*', 'O-ring', 'R2-*', 'L2', 'idle-*'],
    'interfaces': ['--wide', '--rows', '*-1000', '*-65537'],
    'services': ['--wide', '--rows', 'wire_up-64', 'registry-*-10', '*-8x4096', 'print-80', 'stdin'],
  }
    test('bench ' + name, python,
      args: [once, rows, '--contenders', 'sideband*', 'floor', '--json', '/dev/null'],
      depends: own_programs,
      is_parallel: false,
      suite: 'bench',
      timeout: 120,
    )
  endforeach
endif
