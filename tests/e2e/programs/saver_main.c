int run(const char *route);

int main(int argc, char **argv)
{
    return argc == 2 ? run(argv[1]) : 2;
}
