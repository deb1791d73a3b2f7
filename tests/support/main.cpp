#include "support/catch.hpp"

int main(int count, char** arguments) { return parley::test::run_tests(count, arguments); }
