project('greeting', 'c', default_options: ['b_lto=true', 'b_lto_mode=thin', 'buildtype=release'])

numbers = static_library('numbers', 'numbers.c')
greeting = shared_library('greeting', 'greeting.c', link_whole: numbers, version: '1.2.3')
executable('app', 'main.c', link_with: [numbers, greeting], export_dynamic: true)
shared_module('plugin', 'plugin.c')
