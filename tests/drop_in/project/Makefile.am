noinst_LTLIBRARIES = libnumbers.la
libnumbers_la_SOURCES = numbers.c

lib_LTLIBRARIES = libgreeting.la plugin.la
libgreeting_la_SOURCES = greeting.c
libgreeting_la_LIBADD = libnumbers.la
libgreeting_la_LDFLAGS = -version-info 3:1:2 -export-symbols-regex '^greet'
plugin_la_SOURCES = plugin.c
plugin_la_LDFLAGS = -module

bin_PROGRAMS = app
app_SOURCES = main.c
app_LDADD = libnumbers.la libgreeting.la
