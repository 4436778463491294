# For each contender that was built, the manifest gives the driver its program, launcher and version.
built = {
  'sideband': {
    'program': executable('bench-sideband', 'sideband.cpp', dependencies: [sideband_dep, fmt_dep]),
    'launcher': sideband_command.full_path(),
    'version': meson.project_version(),
  },
  'floor': {'program': executable('bench-floor', 'floor.cpp', dependencies: fmt_dep)},
}

zeromq = dependency('libzmq', required: get_option('zeromq'), include_type: 'system')
if zeromq.found()
  built += {'zeromq': {
    'program': executable('bench-zeromq', 'zeromq.cpp', dependencies: [zeromq, fmt_dep]),
    'version': zeromq.version(),
  }}
endif

foreach name, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: get_option(name), include_type: 'system')
  if not mpi.found()
    continue
  endif
  # Debian installs both launchers side by side, with suffixes.
  launcher = find_program('mpiexec.' + name, mpi.get_variable('prefix') / 'bin/mpiexec',
    required: get_option(name))
  if launcher.found()
    built += {name: {
      'program': executable('bench-' + name, 'mpi.cpp',
        cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
        dependencies: [mpi, fmt_dep],
      ),
      'launcher': launcher.full_path(),
      'version': mpi.version(),
    }}
  endif
endforeach

compiler = meson.get_compiler('cpp')
manifest = [
  '[DEFAULT]',
  'compiler = @0@ @1@ -O@2@'.format(compiler.get_id(), compiler.version(), get_option('optimization')),
]
foreach name, contender : built
  manifest += [
    f'[@name@]',
    'program = ' + contender['program'].full_path(),
    'launcher = ' + contender.get('launcher', ''),
    'version = ' + contender.get('version', ''),
  ]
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
  foreach name, rows : {'targets': [], 'interfaces': ['--wide', '--rows', '*-1000', '*-65537']}
    test('bench ' + name, python,
      args: [once, rows, '--contenders', 'sideband*', 'floor', '--json', '/dev/null'],
      depends: [built['sideband']['program'], built['floor']['program'], sideband_command],
      is_parallel: false,
      suite: 'bench',
      timeout: 120,
    )
  endforeach
endif
