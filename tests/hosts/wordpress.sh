#!/usr/bin/env bash
# A throwaway WordPress (Debian's packages) on 127.0.0.1, for end-to-end tests: wordpress.sh up DIR PORT | down DIR
set -euo pipefail
PATH=$PATH:/usr/sbin
# shellcheck source=tests/hosts/common.sh
source "$(dirname "$0")/common.sh"

write_site() {
  # A copy with links resolved, so that uploads and configuration stay inside DIR.
  mkdir -p "$dir/www/wp-content/themes"
  tar -C /usr/share/wordpress -ch --exclude=./wp-content --exclude=./wp-config.php \
    --exclude=./.htaccess . | tar -C "$dir/www" -x
  cp -rL /usr/share/wordpress/wp-content/themes/twentytwentythree "$dir/www/wp-content/themes/"

  cat >"$dir/www/wp-config.php" <<PHP
<?php
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . dirname(__DIR__) . '/db.sock');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', '$url');
define('WP_SITEURL', '$url');
define('WP_DEFAULT_THEME', 'twentytwentythree');
define('WP_ENVIRONMENT_TYPE', 'local'); // application passwords without https
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_AUTO_UPDATE_CORE', false);
\$table_prefix = 'wp_';
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
PHP

  # What Apache's rewrite rules do: anything that is not a file or folder goes to index.php.
  cat >"$dir/router.php" <<'PHP'
<?php
$root = $_SERVER['DOCUMENT_ROOT'];
if (file_exists($root . urldecode(explode('?', $_SERVER['REQUEST_URI'])[0]))) return false;
$_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = '/index.php';
$_SERVER['SCRIPT_FILENAME'] = "$root/index.php";
unset($_SERVER['PATH_INFO']);
require "$root/index.php";
PHP

  cat >"$dir/seed.php" <<'PHP'
<?php
define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = '127.0.0.1';
function wp_mail() { return true; }
function wp_install_defaults() { wp_insert_term('Uncategorized', 'category'); } // no sample content
function ok($r) { if (is_wp_error($r)) throw new Exception($r->get_error_message()); return $r; }
require __DIR__ . '/www/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
add_filter('pre_http_request', fn() => new WP_Error('offline', 'offline'));

wp_install('Test site', 'admin', 'admin@example.test', false, '', wp_generate_password());
$wp_rewrite->set_permalink_structure('/%postname%/');
delete_option('rewrite_rules'); // rebuilt by the first request

$out = ['base_url' => WP_HOME, 'api_url' => WP_HOME . '/wp-json', 'version' => $wp_version];
foreach (['admin', 'editor', 'author', 'contributor'] as $name) {
    $password = wp_generate_password(24, false);
    $id = username_exists($name) ?: ok(wp_insert_user([
        'user_login' => $name, 'user_pass' => $password, 'role' => $name, 'user_email' => "$name@example.test",
    ]));
    wp_set_password($password, $id);
    [$app] = ok(WP_Application_Passwords::create_new_application_password($id, ['name' => 'tests']));
    $out['users'][$name] = ['id' => $id, 'username' => $name, 'password' => $password, 'app_password' => $app];
}
foreach ([['admin', 'publish'], ['editor', 'publish'], ['author', 'publish'],
          ['editor', 'draft'], ['author', 'draft'], ['contributor', 'draft']] as [$name, $status]) {
    $key = $name . ($status === 'publish' ? '_published' : '_draft');
    $out['posts'][$key] = ok(wp_insert_post([
        'post_author' => $out['users'][$name]['id'], 'post_status' => $status,
        'post_title' => ucfirst(strtr($key, '_', ' ')), 'post_content' => "Written by $name.",
    ], true));
}
echo json_encode($out, JSON_PRETTY_PRINT | JSON_UNESCAPED_SLASHES), "\n";
PHP
}

set_up() {
  local url=http://127.0.0.1:$port sock=$dir/db.sock
  local db=(--no-defaults --user="$(id -un)" --datadir="$dir/db" --innodb-log-file-size=8M)
  ((${#sock} < 108)) || die "DIR is too long for a Unix socket: $dir"
  [[ $dir != *[[:space:]]* ]] || die "MariaDB's installer can't handle spaces in DIR: $dir"
  [[ -d /usr/share/wordpress ]] || die "WordPress is missing; run scripts/install-tools"

  mariadb-install-db "${db[@]}" --auth-root-authentication-method=normal --skip-test-db \
    >"$dir/mariadb-install.log" 2>&1 || die "see $dir/mariadb-install.log"
  start mariadb mariadbd "${db[@]}" --socket="$sock" --skip-networking
  await mariadb mariadb --no-defaults -S "$sock" -u root -e 'CREATE DATABASE wordpress'

  write_site
  php -d display_errors=stderr "$dir/seed.php" >"$dir/host.json"
  grep -q '"app_password"' "$dir/host.json" || die "seeding failed; see $dir/host.json"
  start php env PHP_CLI_SERVER_WORKERS=4 php -d opcache.enable_cli=1 -d sendmail_path=/bin/true \
    -S "127.0.0.1:$port" -t "$dir/www" "$dir/router.php"
  await php curl -fsS -m 10 --noproxy '*' "$url/wp-json/wp/v2/posts"
}

main "$@"
