#include "watch_screen.hpp"

#include <langinfo.h>
#include <unistd.h>

#include <clocale>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "terminal.hpp"

// It would define words such as `erase` and `move` as macros.
#define NCURSES_NOMACROS
#include <curses.h>

namespace jeheap::tool {
namespace {

constexpr int escape_key = 27;
constexpr int interrupt_key = 3;
constexpr int suspend_key = 26;
constexpr int delete_key = 127;
constexpr short first_ansi_color = 30;

// The reports style their text for a plain terminal, and this does the same through curses.
void put_line(int row, std::string_view line, attr_t base = A_NORMAL) {
  wmove(stdscr, row, 0);
  attr_t style = A_NORMAL;
  while (!line.empty()) {
    const std::string_view text = detail::take_until(line, '\x1b');
    wattrset(stdscr, static_cast<int>(base | style));
    if (getcury(stdscr) == row && !text.empty()) waddnstr(stdscr, text.data(), static_cast<int>(text.size()));
    detail::consume(line, "[");
    for (std::string_view codes = detail::take_until(line, 'm'); !codes.empty();) {
      const auto code = static_cast<int>(detail::to_number(detail::take_until(codes, ';')).value_or(0));
      style = code == 0 ? A_NORMAL
                        : style | (code == 1   ? A_BOLD
                                   : code == 2 ? A_DIM
                                               : static_cast<attr_t>(COLOR_PAIR(code - first_ansi_color)));
    }
  }
  wattrset(stdscr, static_cast<int>(base));
  if (getcury(stdscr) == row) whline(stdscr, ' ' | base, COLS);
  wattrset(stdscr, A_NORMAL);
}

}  // namespace

WatchScreen::WatchScreen(detail::WatchedService& service, detail::WatchView& view) : service_(service), view_(view) {
  // All of our text is UTF-8, whatever the locale says, and a container often has none.
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
  // The portable archive's ncurses knows only the place where it was built.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr)
    detail::fail(ErrorCode::unsupported,
                 "this terminal is unknown. Set TERM to xterm, or pipe the output through cat.");
  raw(), noecho(), keypad(stdscr, true), curs_set(0), set_escdelay(50);
  if (!text_options().color || start_color() == ERR) return;
  use_default_colors();
  for (const short color : {short{COLOR_RED}, short{COLOR_YELLOW}, short{COLOR_BLUE}}) init_pair(color, color, -1);
}

WatchScreen::~WatchScreen() {
  endwin();
  delscreen(screen_);
}

void WatchScreen::draw(const std::string& status, const std::string& problem) {
  constexpr std::size_t most_rows = 500;
  const auto width = static_cast<std::size_t>(std::max(COLS - 1, 8));
  detail::WatchView::Screen page = view_.draw({.width = width, .color = true}, status, most_rows);
  if (!problem.empty()) page.head.insert(page.head.begin() + 1, "\x1b[1;31m" + detail::printable(problem));
  // On a small screen the summary gives way, but for its first lines and the table's headings.
  while (page.head.size() > 3 && std::ssize(page.head) > LINES / 2 + 1) page.head.erase(page.head.end() - 2);
  werase(stdscr);
  int row = 0;
  if (shows_warnings_) {
    for (const std::string& warning : service_.warnings) waddstr(stdscr, (warning + "\n\n").c_str());
  } else {
    for (const std::string& line : page.head) put_line(row++, line);
    const auto room = static_cast<std::size_t>(std::max(LINES - 1 - row, 1));
    const std::size_t end = page.chosen_line + page.chosen_lines;
    first_line_ = std::min(std::max(first_line_, end - std::min(end, room)), page.chosen_line);
    for (std::size_t i = first_line_; i < std::min(page.body.size(), first_line_ + room); ++i)
      put_line(row++, page.body[i], i == page.chosen_line ? A_REVERSE : A_NORMAL);
  }
  const std::string warnings =
      service_.warnings.empty() ? "" : "  w " + detail::plural(service_.warnings.size(), "warning");
  const std::string filter = detail::printable(view_.filter);
  put_line(LINES - 1,
           is_typing_
               ? "Filter: " + filter + '_'
               : fmt::format("q quit  ↵ callers  s sort: {}  / filter{}  b {}baseline{}", view_.order_name(),
                             filter.empty() ? "" : ": " + filter, service_.has_baseline() ? "clear " : "", warnings),
           A_REVERSE);
  wrefresh(stdscr);
}

void WatchScreen::edit_filter(int key) {
  std::string& filter = view_.filter;
  is_typing_ = key != '\n' && key != KEY_ENTER && key != escape_key;
  if (key == escape_key) filter.clear();
  if ((key == KEY_BACKSPACE || key == delete_key || key == '\b') && !filter.empty()) filter.pop_back();
  if (key >= ' ' && key < KEY_CODE_YES && key != delete_key) filter += static_cast<char>(key);
}

bool WatchScreen::take_key(int key) {
  if (key == interrupt_key || (key == 'q' && !is_typing_)) return false;
  if (key == KEY_RESIZE) return true;
  if (key == suspend_key) return std::raise(SIGTSTP) == 0;
  if (is_typing_) return edit_filter(key), true;
  shows_warnings_ = key == 'w' && !shows_warnings_ && !service_.warnings.empty();
  constexpr std::ptrdiff_t all_rows = 1 << 20;
  switch (key) {
    case KEY_UP:
    case 'k': view_.move_choice(-1); break;
    case KEY_DOWN:
    case 'j': view_.move_choice(1); break;
    case KEY_PPAGE: view_.move_choice(-LINES / 2); break;
    case KEY_NPAGE: view_.move_choice(LINES / 2); break;
    case KEY_HOME: view_.move_choice(-all_rows); break;
    case '\n':
    case ' ':
    case KEY_ENTER: view_.toggle_callers(); break;
    case 's': view_.next_order(); break;
    case '/': is_typing_ = true; break;
    case escape_key: view_.filter.clear(); break;
    case 'b': service_.set_baseline(!service_.has_baseline()); break;
    default: break;
  }
  return true;
}

bool WatchScreen::show_until(std::chrono::steady_clock::time_point end, const std::string& status,
                             const std::string& problem) {
  using namespace std::chrono_literals;
  for (;;) {
    draw(status, problem);
    const auto start = std::chrono::steady_clock::now();
    const auto left = std::clamp<std::chrono::steady_clock::duration>(end - start, 0ms, 60s);
    wtimeout(stdscr, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
    const int key = wgetch(stdscr);
    if (key != ERR && !take_key(key)) return false;
    if (key == ERR && isatty(STDIN_FILENO) == 0) return false;  // The terminal has hung up.
    if (key == ERR && std::chrono::steady_clock::now() >= end) return true;
  }
}

}  // namespace jeheap::tool
