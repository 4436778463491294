# What is installed beside the libraries and the command. No file names the prefix, so it can move.

install_subdir('../include/sideband', install_dir: get_option('includedir'))

# Laid out as in the sources, so that the manual's links hold.
manual_dir = get_option('datadir') / 'doc/sideband'
install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', install_dir: manual_dir)
install_subdir('../docs', install_dir: manual_dir, exclude_directories: 'api')
install_subdir('../examples', install_dir: manual_dir, exclude_files: 'meson.build')

pkgconfig = import('pkgconfig')
description = 'The control plane of a parallel program'

# Only under /usr is the loader sure to find the library, and distributions forbid a run path there.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libraries}']
pkgconfig.generate(
  name: 'sideband',
  description: description,
  libraries: [sideband_shared_library, fmt_dep, run_path],
  variables: {'libraries': '${libdir}'},
  uninstalled_variables: {'libraries': '${prefix}/lib'},
)

# A name of its own, since with `pkg-config --static` the linker still takes the shared library.
pkgconfig.generate(
  name: 'sideband-static',
  description: description,
  libraries: ['-L${libraries}', '-l:libsideband.a', fmt_dep, iconv_dep, liburing_dep, sodium_dep, threads_dep],
  extra_cflags: '-I${headers}',
  variables: {'libraries': '${libdir}', 'headers': '${includedir}'},
  uninstalled_variables: {'libraries': '${prefix}/lib', 'headers': '${srcdir}/include'},
)

foreach file : ['sideband-config.cmake', 'sideband-config-version.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: {
      'ABI_VERSION': abi_version,
      'ICONV': needs_libiconv ? 'iconv' : '',
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'VERSION': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'cmake/sideband',
  )
endforeach

if not has_command
  subdir_done()
endif

foreach script, path : {
  'completion.bash': 'bash-completion/completions/sideband',
  'completion.fish': 'fish/vendor_completions.d/sideband.fish',
  'completion.zsh': 'zsh/site-functions/_sideband',
}
  install_data(script, rename: path, install_dir: get_option('datadir'))
endforeach

if meson.can_run_host_binaries()
  custom_target(
    output: 'sideband.1',
    command: [sideband_command, 'manual'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
  install_symlink('sideband-mpiexec.1', pointing_to: 'sideband.1', install_dir: get_option('mandir') / 'man1')
endif
