# Source this file to get the environment of `pyacl env`. It ignores its arguments, and finds the
# toolkit from its own place, through any symlinks.

# Prints the toolkit's root, if the given file is a copy of this one in it.
_pyacl_root() {
    _pyacl_file=$(readlink -f -- "$1") || return 1
    case $_pyacl_file in
    */set_env.sh) _pyacl_file=${_pyacl_file%/set_env.sh} ;;
    */bin/setenv.bash) _pyacl_file=${_pyacl_file%/bin/setenv.bash} ;;
    *) return 1 ;;
    esac
    [ -f "$_pyacl_file/lib64/pkgconfig/pyacl.pc" ] && printf '%s\n' "$_pyacl_file"
}

# Puts a folder first on the named search path, which loses its empty and repeated entries.
_pyacl_prepend() {
    eval "_pyacl_rest=\${$1:-}:"
    _pyacl_kept=$2
    while [ -n "$_pyacl_rest" ]; do
        _pyacl_entry=${_pyacl_rest%%:*}
        _pyacl_rest=${_pyacl_rest#*:}
        case "::${_pyacl_kept}:" in
        *":${_pyacl_entry}:"*) ;;
        *) _pyacl_kept="${_pyacl_kept}:${_pyacl_entry}" ;;
        esac
    done
    export "$1=$_pyacl_kept"
}

_pyacl_home=
if [ -n "${BASH_VERSION:-}" ]; then
    _pyacl_home=$(_pyacl_root "$BASH_SOURCE") || :
elif [ -n "${ZSH_VERSION:-}" ]; then
    eval '_pyacl_file=${(%):-%x}'
    _pyacl_home=$(_pyacl_root "$_pyacl_file") || :
elif read -r _pyacl_shell _pyacl_rest </proc/self/stat; then
    # A plain sh does not say which file it is reading, but has it open.
    for _pyacl_file in /proc/"$_pyacl_shell"/fd/*; do
        if _pyacl_home=$(_pyacl_root "$_pyacl_file"); then break; fi
    done
fi

if [ -n "$_pyacl_home" ]; then
    export ASCEND_HOME_PATH="$_pyacl_home"
    export ASCEND_TOOLKIT_HOME="$_pyacl_home"
    export ASCEND_INSTALL_PATH="$_pyacl_home"
    export ASCEND_OPP_PATH="$_pyacl_home/opp"
    export DDK_PATH="$_pyacl_home"
    export NPU_HOST_LIB="$_pyacl_home/lib64"
    export TASK_QUEUE_ENABLE="${TASK_QUEUE_ENABLE:-0}"
    _pyacl_prepend LD_LIBRARY_PATH "$_pyacl_home/lib64"
    _pyacl_prepend LIBRARY_PATH "$_pyacl_home/lib64"
    _pyacl_prepend CPATH "$_pyacl_home/include"
    _pyacl_prepend PKG_CONFIG_PATH "$_pyacl_home/lib64/pkgconfig"
    _pyacl_prepend CMAKE_PREFIX_PATH "$_pyacl_home"
    _pyacl_prepend PYTHONPATH "$_pyacl_home/python/site-packages"
    _pyacl_entry="$_pyacl_home/driver/tools:"
    export PATH="${_pyacl_entry}${PATH#"$_pyacl_entry"}"
fi

unset -f _pyacl_root _pyacl_prepend
unset _pyacl_file _pyacl_shell _pyacl_rest _pyacl_kept _pyacl_entry
if [ -z "$_pyacl_home" ]; then
    unset _pyacl_home
    echo "set_env.sh: cannot find pyacl's toolkit; link to this file instead of copying it," \
        "and source it from bash or zsh" >&2
    return 1
fi
unset _pyacl_home
