# This folder exists so that the header is found as <liburing/compat.h>.
configure_file(input: 'compat.h.in', output: 'compat.h', copy: true)
